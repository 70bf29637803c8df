# The squared distance to each set on its own, added up
name: sum_of_distances
