# IoU against area bounds of 1/k to k times the true area, on five real scenes
experiment: hyperspectral
params:
  dataset: indian_pines,ottawa,san_francisco,taizhou,yellow_river_a
  seed: range(3)
paired:
  looseness:
    1.05: {simulate.lower: 0.952381, simulate.upper: 1.05}
    1.15: {simulate.lower: 0.869565, simulate.upper: 1.15}
    1.35: {simulate.lower: 0.740741, simulate.upper: 1.35}
    1.7: {simulate.lower: 0.588235, simulate.upper: 1.7}
    2.5: {simulate.lower: 0.4, simulate.upper: 2.5}
