"""What is worked out on a grid: resampling, drawing, areas and the study area."""
