# GrabCut: 50 photos with a box and a mask
name: grabcut
