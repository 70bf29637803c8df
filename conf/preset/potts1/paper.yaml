# @package _global_
# The authors' size, 9.9 million weights, for 400 epochs. It needs a GPU
steps: 38150
optimizer: {lr: 1.0e-4, decay: constant}
when:
  preset=paper features=unit: {features: {size: [192, 256]}}
  preset=paper network=potts1,unet,attention_unet: {network: {widths: [128, 128, 128, 128, 256, 512]}}
  preset=paper network=potts1: {network: {diffusion: 1.0, depth: 15.0}}
  preset=paper network=unet_plus_plus: {network: {widths: [64, 64, 128, 256, 512]}}
  preset=paper objective=masks: {objective: {main: {flips: [0, 1]}}}
