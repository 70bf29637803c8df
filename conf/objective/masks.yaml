# Cross-entropy on whole masks, with flips along both axes
main: {masks: 1.0, prior: 1.0, flips: [0, 1]}
