# OpenCV's GrabCut from the same box (needs the baselines extra)
name: grabcut
iterations: 5
