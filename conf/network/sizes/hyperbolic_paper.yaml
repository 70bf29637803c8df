width: 12
layers: 24
step: 0.2
ends: paper
