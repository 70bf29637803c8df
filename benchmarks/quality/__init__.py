"""Tables of scores, which need the real data: `make bench-quality`."""

SCENES = ("ottawa", "yellow_river_a", "san_francisco", "taizhou", "indian_pines")
