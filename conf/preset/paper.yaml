# @package _global_
# As the paper writes it: equation (8.1), 24 layers of 12 channels, 3-D kernels. Slow on a CPU
defaults:
  - override /constraints: paper
  - override /features: standardised
  - override /network: hyperbolic
  - override /objective: feasibility
  - override /schedule: constant
  - override /optimizer: momentum

cube: true
steps: 300
