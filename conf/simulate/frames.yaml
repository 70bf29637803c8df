# Clicks on each class of many frames, and a rough length of each frame's outline
name: frames
