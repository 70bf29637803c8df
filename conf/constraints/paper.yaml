# The clicks and the area as the paper's equation (8.1) has them: an upper bound on each class
points: {}
area: {upper: simulated}
other_points: {set: points, class: 0}
other_area: {set: area, class: 0, upper: simulated}
