"""The user's own files, from flags to a config and from a run folder to a mask."""
