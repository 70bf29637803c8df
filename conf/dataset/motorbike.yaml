# Motorbike: the paper's photo, with no mask
name: motorbike
