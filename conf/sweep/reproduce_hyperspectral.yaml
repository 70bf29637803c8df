# Peters' first experiment and its baselines, on his scene and five other real ones
experiment: hyperspectral
params:
  dataset: hermiston,indian_pines,ottawa,san_francisco,taizhou,yellow_river_a
  seed: range(3)
paired:
  method:
    pdseg: {}
    both classes, no prior:
      {simulate.every_class: true, simulate.held_out: 5, constraints: none, objective: points}
    forest, both classes: {simulate.every_class: true, constraints: none, baseline: forest}
    differencing and Otsu: {baseline: otsu}
exclude:
  - {dataset: indian_pines, method: differencing and Otsu}  # it has one date
