# Learn the guess's starting labels, then add the distance to the sets
learn: {share: 5, guess: 1.0, points: 0.02}
constrain: {share: 1, guess: 1.0, points: 0.02, prior: 1.0}
