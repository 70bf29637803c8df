"""`pdseg assess`: a random sample of a map, and what its labels say of the map."""
