# Set the clicks apart, grow them into the priors, then let the data settle the outline
start: {share: 30, points: 0.5, background: 1.0, ridge: 0.013, noise: 1.2}
grow: {share: 30, prior: 1.0, points: 0.5, ridge: 0.005, noise: 1.2}
settle: {share: 80, prior: 1.0, points: 0.2, background: 0.11, self_training: 1.0, ridge: 0.005, noise: 1.2}
