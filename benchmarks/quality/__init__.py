"""Tables of scores, which need the real data: `make bench-quality`."""
