# The same as the paper's equation (8.1) writes it: an upper bound on each of the two classes
points: {}
area: {upper: simulated}
other_points: {set: points, class: 0}
other_area: {set: area, class: 0, upper: simulated}
