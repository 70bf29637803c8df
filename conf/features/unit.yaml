# The bands on one scale from 0 to 1; with size=[ROWS,COLUMNS], resized
name: unit
