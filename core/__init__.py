"""Sets, networks and training: tensors in, tensors out."""
