# Model II beside a UNet of its size, on ECSSD under noise
experiment: potts2
params:
  seed: range(2)
paired:
  method:
    Model II: {}
    UNet: {network: unet}
