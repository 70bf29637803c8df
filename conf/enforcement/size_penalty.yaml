# Kervadec's quadratic penalty on the summed probabilities
name: size_penalty
