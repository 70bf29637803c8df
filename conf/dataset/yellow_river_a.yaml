# Yellow River A: farmland, 2008 to 2009 (radar)
name: yellow_river_a
