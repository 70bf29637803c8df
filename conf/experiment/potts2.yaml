# @package _global_
# Salient objects under rising noise, by Potts Model II (Liu, Tai and Chan, section 6.5)
defaults:
  - potts1
  - _self_
  - override /network: potts2
  - override /objective: rising_noise

simulate: {noise: [0, 0.3, 0.5, 0.8, 1]}
