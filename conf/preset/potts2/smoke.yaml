# @package _global_
# A few steps on a few images, to see that everything runs
steps: 10
simulate: {most: 8}
