# Cross-entropy on the points alone, with noise and a ridge against overfitting
main: {points: 1.0, ridge: 0.005, noise: 1.2}
