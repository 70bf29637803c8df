# For points on every class: learn them, then let the data settle the outlines
start: {share: 60, points: 1.0, ridge: 0.002, noise: 1.2}
settle: {share: 80, prior: 1.0, points: 1.0, self_training: 1.0, ridge: 0.002, noise: 1.2}
