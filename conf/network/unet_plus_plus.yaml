# MONAI's UNet++ (needs the baselines extra)
name: unet_plus_plus
