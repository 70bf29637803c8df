# Colour, edges and height in the picture, for each block of 4 × 4 pixels
name: texture
block: 4
