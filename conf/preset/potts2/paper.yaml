# @package _global_
# The authors' size, 32 million weights, for five times 500 epochs. It needs a GPU
steps: 238440
log_every: 5000
optimizer: {lr: 1.0e-4, decay: constant}
when:
  preset=paper features=unit: {features: {size: [192, 256]}}
  preset=paper network=potts2:
    network:
      widths: [32, 32, 64, 128, 256]
      substeps: [3, 3, 3, 5, 5]
      kernel_sizes: [5, 5, 5, 5, 3]
      time_steps: 4
      smoothness: 40.0
  preset=paper network=unet: {network: {widths: [64, 128, 256, 512, 1056]}}
  preset=paper objective=rising_noise:
    objective:
      clean: {flips: [0, 1]}
      faint: {flips: [0, 1]}
      half: {flips: [0, 1]}
      strong: {flips: [0, 1]}
      full: {flips: [0, 1]}
