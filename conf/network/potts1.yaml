# Potts Model I: a double well, with a UNet as region force. Two classes, 2-D
name: potts1
