# MONAI's Attention U-Net (needs the baselines extra)
name: attention_unet
