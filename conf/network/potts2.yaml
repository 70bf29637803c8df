# Potts Model II: threshold dynamics on a multigrid cycle. Two classes, 2-D
name: potts2
