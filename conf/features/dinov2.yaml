# Frozen, pretrained DINOv2 features of a grey or RGB image (needs the photo extra)
name: dinov2
model: facebook/dinov2-small
