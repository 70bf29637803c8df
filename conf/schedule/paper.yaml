# The paper's warm-up without the distance, and then α × 5 at intervals
name: stepped
warm_up: 2000
first: 1.0e-5
factor: 5.0
every: 400
