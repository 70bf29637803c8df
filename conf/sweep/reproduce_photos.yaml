# The zebra's recipe on the 50 GrabCut photos, clean and with missing rows, beside GrabCut
experiment: zebra
params:
  dataset: grabcut
  dataset.item: [
    106024, 124084, 153077, 153093, 181079, 189080, 208001, 209070, 21077, 227092, 24077, 271008,
    304074, 326038, 37073, 376043, 388016, 65019, 69020, 86016, banana1, banana2, banana3, book,
    bool, bush, ceramic, cross, doll, elefant, flower, fullmoon, grave, llama, memorial, music,
    person1, person2, person3, person4, person5, person6, person7, person8, scissors, sheep,
    stone1, stone2, teddy, tennis
  ]
  simulate.missing_rows: 0,0.1
paired:
  method:
    pdseg: {}
    pdseg, DINOv2: {features: dinov2}
    GrabCut: {baseline: grabcut}
    starting labels: {baseline: guess}
    starting labels, DINOv2: {baseline: guess, features: dinov2}
