# Model II beside a UNet of its size, on ECSSD under noise
experiment: potts2
params:
  seed: 0
paired:
  method:
    Model II: {}
    UNet: {network: unet}
