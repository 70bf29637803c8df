# α finds its own level
name: auto
