# Two or twenty clicks on the embedded, simulated farmland scene
experiment: hyperspectral
params:
  simulate.clicks: 2,20
  seed: range(2)
