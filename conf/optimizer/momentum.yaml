# Gradient descent with momentum, as in the paper's code
name: sgd
lr: 1.0e-4
momentum: 0.9
