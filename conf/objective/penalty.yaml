# Cross-entropy on the points, plus α times the distance: equation (5.7)
main: {points: 1.0, prior: 1.0}
