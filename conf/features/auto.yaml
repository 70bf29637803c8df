# changes for two dates of 3 to 16 bands, and else multiscale
name: auto
