# @package _global_
# Cars in a video, from 8 clicks a class and a rough outline length a frame (Peters, section 8.2)
defaults:
  - override /dataset: camvid
  - override /simulate: frames
  - override /constraints: outline
  - override /features: texture
  - override /network: dilated
  - override /objective: frames
  - override /enforcement: coarse
  - override /schedule: constant

steps: 800
batch_size: 4
log_every: 50
optimizer: {lr: 0.01}
when:
  preset=default,smoke schedule=constant: {schedule: {alpha: 50.0, per_pixel: true}}
  preset=default,smoke features=dinov2:
    network: {name: pixel, width: 32, layers: 1}
    objective:
      start: {noise: 1.0, ridge: 0.001, flips: []}
      main: {prior: 20.0, noise: 1.0, ridge: 0.001, flips: []}
  preset=default features=dinov2: {steps: 300}
