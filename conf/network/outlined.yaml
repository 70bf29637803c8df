# A perceptron on each pixel of a photo, and a Potts layer that follows its edges
name: outlined
