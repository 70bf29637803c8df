# Inside a box, within bounds on the area, and with each column a rising plus a falling part
box: simulated
area: {set: sum, lower: simulated, upper: simulated}
shape:
  set: minkowski_sum
  parts:
    rising:
      set: intersection
      parts: {monotone: {axis: 0}, bounds: {lower: -1, upper: 1}}
    falling:
      set: intersection
      parts: {monotone: {axis: 0, increasing: false}, bounds: {lower: -1, upper: 1}}
