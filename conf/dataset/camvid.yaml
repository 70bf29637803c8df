# CamVid: cars in 62 frames of one drive at dusk
name: camvid
