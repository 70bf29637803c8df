# The distance to a total-variation ball, taken on the means of blocks: faster
name: coarse
block: 4
