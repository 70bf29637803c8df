# Model I beside three networks of its size, on ECSSD
experiment: potts1
params:
  seed: range(2)
paired:
  method:
    Model I: {}
    UNet: {network: unet}
    UNet++: {network: unet_plus_plus}
    attention: {network: attention_unet}
    Chan-Vese, double well: {baseline: chan_vese_well}
    Chan-Vese, threshold dynamics: {baseline: chan_vese_threshold}
