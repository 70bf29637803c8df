# One α throughout
name: constant
alpha: 1.0
