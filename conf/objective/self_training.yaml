# Set the clicks apart, grow them into the priors, then let the data settle the outline
start: {share: 30, points: 0.47, background: 1.0, ridge: 0.035, noise: 1.35}
grow: {share: 30, prior: 1.0, points: 0.37, ridge: 0.0064, noise: 1.35}
settle: {share: 80, prior: 1.0, points: 0.07, background: 0.11, mistakes: 0.75, self_training: 1.0, ridge: 0.0035, noise: 1.4}
