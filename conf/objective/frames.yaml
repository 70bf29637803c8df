# For many frames: a short start on the points alone, then equation (5.7), with noise and flips
start: {share: 5, points: 1.0, ridge: 0.0002, noise: 0.3, flips: [1]}
main: {share: 95, points: 1.0, prior: 1.0, ridge: 0.0002, noise: 0.3, flips: [1]}
