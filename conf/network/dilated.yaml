# A small residual network whose kernels spread out, so that it sees far
name: dilated
width: 16
dilations: [1, 2, 4]
