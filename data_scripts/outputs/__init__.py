"""Writing results safely, and as vector files. Masks and probabilities are in `masks`."""
