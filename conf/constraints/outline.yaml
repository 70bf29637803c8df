# Class 1's outline is no longer than the simulated user's estimate
total_variation: {radius: simulated}
