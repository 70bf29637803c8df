# The squared distance to the intersection of the sets
name: distance
