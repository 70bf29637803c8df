# Chan–Vese by a double well: two phases of even colour, with no training
name: chan_vese_well
