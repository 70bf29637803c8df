# Chan–Vese by threshold dynamics: two phases of even colour, with no training
name: chan_vese_threshold
