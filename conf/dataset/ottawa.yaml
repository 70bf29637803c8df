# Ottawa: a flood in 1997 (radar)
name: ottawa
