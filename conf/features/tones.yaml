# For a single band: its tones in soft bins, its relief and its roughness
name: tones
