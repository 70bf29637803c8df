# From any number of boxes: the figure in each if it is a photo, and else all that they hold
name: boxes
