"""Starting maps, made from a sample with no training: each maps it to (class, *spatial)."""
