# Peters' zebra, clean and with missing rows, beside GrabCut
experiment: zebra
params:
  simulate.missing_rows: 0,0.1
  seed: range(3)
paired:
  method:
    pdseg: {}
    pdseg, DINOv2: {features: dinov2}
    GrabCut: {baseline: grabcut}
