# The config's starting labels, with no training
name: guess
