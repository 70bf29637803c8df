# Taizhou: 2000 to 2003 (Landsat 7)
name: taizhou
