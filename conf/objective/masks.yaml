# Cross-entropy on whole masks, mirrored left to right at random
main: {masks: 1.0, prior: 1.0, flips: [1]}
