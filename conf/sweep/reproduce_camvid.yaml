# Peters' third experiment: points alone, and points with a total-variation ball for each frame
experiment: camvid
params:
  seed: range(3)
paired:
  method:
    points only: {constraints: none}
    points and TV: {}
    DINOv2, points only: {features: dinov2, constraints: none}
    DINOv2, points and TV: {features: dinov2}
