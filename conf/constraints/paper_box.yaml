# The paper's section 8.3: a box, 20% to 50% of the photo, and a two-axis sum, on both classes
box: simulated
area: {upper: 0.5}
shape:
  set: minkowski_sum
  parts: &rising_and_falling
    rising:
      set: intersection
      parts:
        down: {set: monotone, axis: 0}
        across: {set: monotone, axis: 1}
        bounds: {lower: -1, upper: 1}
    falling:
      set: intersection
      parts:
        down: {set: monotone, axis: 0, increasing: false}
        across: {set: monotone, axis: 1, increasing: false}
        bounds: {lower: -1, upper: 1}
other_box: {set: points, class: 0}
other_bounds: {set: bounds, class: 0, lower: 0, upper: 1}
other_area: {set: area, class: 0, upper: 0.8}
other_shape: {set: minkowski_sum, class: 0, parts: *rising_and_falling}
