# @package _global_
# The default recipe cut to a few steps, to see that everything runs
steps: 20
log_every: 10
