# ECSSD: 963 photos with a mask of the salient object
name: ecssd
