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
when:
  preset=paper network=hyperbolic: {network: {width: 12, layers: 24, step: 0.2, ends: paper}}
  preset=paper network=resnet: {network: {width: 12, layers: 24, ends: paper}}
  preset=paper network=potts1,potts2: {cube: false}
