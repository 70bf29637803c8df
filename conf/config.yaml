# The groups, in the order in which they are merged: later ones win.
defaults:
  - dataset: farmland
  - simulate: clicks
  - constraints: points_and_area
  - features: auto
  - network: pixel
  - guess: null
  - objective: self_training
  - enforcement: distance
  - schedule: auto
  - optimizer: adam
  - baseline: null
  - experiment: hyperspectral
  - preset: default
  - _self_
