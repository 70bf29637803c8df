# The groups, in the order in which they are merged: later ones win.
defaults:
  - dataset: farmland
  - constraints: points_and_area
  - features: multiscale
  - network: pixel
  - objective: self_training
  - enforcement: distance
  - schedule: auto
  - optimizer: adam
  - experiment: hyperspectral
  - preset: default
  - optional network/sizes@network: ${network}_${preset}
  - _self_
