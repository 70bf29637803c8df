"""Time and memory, beside peers and floors: `make bench`."""
