# @package _global_
# As the paper writes it: 14 layers of 48 channels, 2,000 steps on points, then α × 5 every 400
defaults:
  - override /features: standardised
  - override /network: hyperbolic
  - override /objective: penalty
  - override /enforcement: distance
  - override /schedule: paper

steps: 4000
optimizer: {lr: 0.001, decay: constant, drops: [0.3]}
when:
  preset=paper network=hyperbolic: {network: {width: 48, layers: 14, step: 0.2, ends: paper}}
  # The paper sums the cross-entropy of a frame's 16 points, and `points` takes their mean.
  preset=paper objective=penalty: {objective: {main: {points: 16.0}}}
