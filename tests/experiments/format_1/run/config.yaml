experiment: hyperspectral
preset: default
seed: 0
steps: 140
batch_size: 1
dataset:
  name: files
  inputs:
  - ../image.npy
  before: []
  points:
  - ../points.csv
  label_fields: []
  boxes: []
  within: null
  categorical: []
  grid: null
  axes: cyx
  nodata: null
  spacing: null
  unit: null
simulate:
  name: user
  lower: 0.15
  upper: 0.85
  box_area: area
  most_pixels: null
  longest: null
constraints:
  points:
    set: points
    class: 1
  area:
    set: area
    class: 1
    lower: 0.2
    upper: 0.4
features:
  name: multiscale
  components: 30
  diffusions:
  - 40
  - 160
network:
  name: pixel
  width: 6
  layers: 1
  dropout: 0.0
cube: false
shrink: 1
guess: null
objective:
  start:
    share: 30.0
    prior: 0.0
    points: 0.47
    masks: 0.0
    guess: 0.0
    background: 1.0
    mistakes: 0.0
    self_training: 0.0
    ridge: 0.035
    noise: 1.35
    noise_up_to: 0.0
    flips: []
  grow:
    share: 30.0
    prior: 1.0
    points: 0.37
    masks: 0.0
    guess: 0.0
    background: 0.0
    mistakes: 0.0
    self_training: 0.0
    ridge: 0.0064
    noise: 1.35
    noise_up_to: 0.0
    flips: []
  settle:
    share: 80.0
    prior: 1.0
    points: 0.07
    masks: 0.0
    guess: 0.0
    background: 0.11
    mistakes: 0.75
    self_training: 1.0
    ridge: 0.0035
    noise: 1.4
    noise_up_to: 0.0
    flips: []
enforcement:
  name: distance
  tolerance: 0.2
  warm_iterations: null
schedule:
  name: auto
  tolerance: 0.05
optimizer:
  name: adam
  lr: 0.014
  decay: tail
  drops: []
baseline: null
log_every: 70
checkpoint_seconds: 60.0
device: auto
threads: null
output_dir: null
