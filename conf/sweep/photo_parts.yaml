# What each part of the photo recipe adds, on the 25 GrabCut photos that it was not tuned on
experiment: zebra
params:
  dataset: grabcut
  dataset.item: [
    124084, 153093, 189080, 209070, 227092, 271008, 326038, 376043, 65019, 86016, banana2, book,
    bush, cross, elefant, fullmoon, llama, music, person2, person4, person6, person8, sheep,
    stone2, tennis
  ]
  simulate.missing_rows: 0,0.1
paired:
  method:
    pdseg: {}
    pdseg, DINOv2: {features: dinov2}
    starting labels: {baseline: guess}
    no distance: {objective.constrain.prior: 0}
    no Potts layer: {network.smoothness: 0}
    no starting labels: {objective: feasibility}
    no mending: {features.mend: false}
    GrabCut, mended: {baseline: grabcut, baseline.mend: true}
exclude:
  - simulate.missing_rows: 0
    method: [no mending, "GrabCut, mended"]
  - simulate.missing_rows: 0.1
    method: [starting labels, no distance, no Potts layer, no starting labels]
