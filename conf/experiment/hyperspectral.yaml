# @package _global_
# A map of one scene from 20 clicks of one class and a rough area (Peters, section 8.1.1)
steps: 140
simulate:
  clicks: 20
  lower: 0.735
  upper: 1.324
when:
  # Model II max-pools its input, so strong noise would shift what it sees in training.
  network=potts2 objective=self_training:
    objective: {start: {noise: 0.3}, grow: {noise: 0.3}, settle: {noise: 0.3}}
