# The paper's reversible hyperbolic network
name: hyperbolic
width: 16
layers: 2
step: 0.3
