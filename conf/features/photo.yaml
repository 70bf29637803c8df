# The colours and the texture of a grey or RGB photo, at and around each pixel
name: photo
