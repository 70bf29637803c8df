# The amounts standardised, and one channel for each code of a categorical layer
name: one_hot
