# Adam, slowing down over the last quarter of the steps
name: adam
lr: 0.014
decay: tail
