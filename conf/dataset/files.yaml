# Your own images and annotations, as `pdseg segment` writes them down; with simulate=user
name: files
