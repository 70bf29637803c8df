# A perceptron on each pixel's features
name: pixel
width: 32
layers: 1
