# Peters' second experiment on the Arizona stack, beside a forest with clicks on both classes
experiment: aquifer
params:
  dataset: arizona
  seed: range(3)
paired:
  method:
    pdseg: {}
    forest, both classes: {simulate.every_class: true, constraints: none, baseline: forest}
    no distance term: {objective.grow.prior: 0, objective.settle.prior: 0}
