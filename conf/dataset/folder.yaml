# Your folder of images and masks: dataset.path=DIR
name: folder
path: null
