# The clicks are class 1, and its area lies between two bounds
points: {}
area: {lower: simulated, upper: simulated}
