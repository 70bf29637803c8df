# Peters' second experiment on the Arizona stack, beside a forest with clicks on both classes
experiment: aquifer
params:
  dataset: arizona
  seed: range(3)
paired:
  method:
    pdseg: {}
    forest, both classes: {simulate.every_class: true, constraints: none, baseline: forest}
    # The weight of the background then sets the area, and this is the best one found.
    no distance term:
      {objective.grow.prior: 0, objective.settle.prior: 0, objective.grow.background: 0.25}
