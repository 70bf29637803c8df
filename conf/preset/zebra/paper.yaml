# @package _global_
# As the paper writes it: the distance alone, on 10 layers of 9 channels. Takes minutes
defaults:
  - override /constraints: paper_box
  - override /features: standardised
  - override /network: hyperbolic
  - override /guess: null
  - override /objective: feasibility

steps: 250
log_every: 50
simulate: {label_outside: true}
optimizer: {lr: 0.01, decay: constant, drops: [0.12, 0.88]}
when:
  preset=paper schedule=constant: {schedule: {per_pixel: false}}
  preset=paper network=hyperbolic: {network: {width: 9, layers: 10, step: 0.2, ends: paper}}
  preset=paper network=resnet: {network: {width: 9, layers: 10, ends: paper}}
