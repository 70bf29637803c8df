# @package _global_
# As the paper writes it: equation (8.1) on one-hot layers, with its first network in 2-D
defaults:
  - override /constraints: paper
  - override /features: one_hot
  - override /network: hyperbolic
  - override /objective: feasibility
  - override /schedule: constant
  - override /optimizer: momentum

steps: 300
when:
  # The optimiser's step is made for a sum over the first experiment's 12,000 pixels.
  preset=paper schedule=constant: {schedule: {alpha: 12000.0, per_pixel: true}}
  preset=paper network=hyperbolic: {network: {width: 12, layers: 24, step: 0.2}}
