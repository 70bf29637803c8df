# @package _global_
# Salient objects under rising noise, by Potts Model II (Liu, Tai and Chan, section 6.5)
defaults:
  - override /dataset: ecssd
  - override /simulate: masks
  - override /constraints: none
  - override /features: unit
  - override /network: potts2
  - override /objective: rising_noise

steps: 1500
batch_size: 8
log_every: 500
simulate: {noise: [0, 0.3, 0.5, 0.8, 1]}
optimizer: {lr: 3.0e-3}
when:
  preset=default,smoke features=unit: {features: {size: [48, 64]}}
  preset=default,smoke features=unit network=potts1,potts2,unet: {network: {per_image: true}}
  preset=default,smoke network=potts2:
    network: {averaged: true, time_steps: 1, widths: [16, 16, 32, 32, 50], substeps: [2, 2, 2, 3, 3]}
    optimizer: {lr: 8.0e-3}
  preset=default,smoke network=unet_plus_plus: {optimizer: {lr: 1.0e-3}}
