# For boxes on what is no photo: learn what sets their insides apart, then settle the outlines
start: {share: 60, guess: 1.0, points: 0.1, ridge: 0.01, noise: 1.35}
settle: {share: 80, prior: 1.0, guess: 0.5, points: 0.1, self_training: 1.0, ridge: 0.0035, noise: 1.4}
