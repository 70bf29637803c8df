# Whole masks of the first images of a collection; the rest test
name: masks
