# IoU against the number of clicks, on five real scenes
experiment: hyperspectral
params:
  dataset: indian_pines,ottawa,san_francisco,taizhou,yellow_river_a
  simulate.clicks: 1,2,5,10,20,50
  seed: range(3)
