# Whole masks in five stages, with noise of deviation up to 0, 0.3, 0.5, 0.8 and 1
clean: {masks: 1.0, prior: 1.0, flips: [1]}
faint: {masks: 1.0, prior: 1.0, flips: [1], noise_up_to: 0.3}
half: {masks: 1.0, prior: 1.0, flips: [1], noise_up_to: 0.5}
strong: {masks: 1.0, prior: 1.0, flips: [1], noise_up_to: 0.8}
full: {masks: 1.0, prior: 1.0, flips: [1], noise_up_to: 1.0}
