# The paper's ResNet
name: resnet
width: 16
layers: 2
