# For two dates in colour: multiscale, with changes of hue and of texture too
name: changes
