# A box around the object in one photo, an area that is a share of it, and missing rows
name: box
lower: 0.15
upper: 0.85
missing_rows: 0.0
