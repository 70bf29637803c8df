# @package _global_
# The object in one photo, from a box, a rough area and a simple shape (Peters, section 8.3)
defaults:
  - override /dataset: zebra
  - override /simulate: box
  - override /constraints: box_and_shape
  - override /features: photo
  - override /network: outlined
  - override /guess: figure
  - override /objective: guided
  - override /schedule: constant

steps: 84
log_every: 42
optimizer: {lr: 0.025}
when:
  schedule=constant: {schedule: {alpha: 1.0, per_pixel: true}}
  features=dinov2: {features: {colour: true, components: 24}}
  preset=default features=dinov2: {steps: 48, log_every: 48}
