# A UNet with batch normalisation
name: unet
