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
  preset=paper network=hyperbolic: {network: {width: 12, layers: 24, step: 0.2}}
