# Zebra: the paper's photo, with no mask
name: zebra
