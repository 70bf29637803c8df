# The distance to the sets and nothing else: equation (5.6)
main: {prior: 1.0}
