width: 12
layers: 24
ends: paper
