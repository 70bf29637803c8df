"""From names, files and overrides to a checked config, and from its parts to objects."""
