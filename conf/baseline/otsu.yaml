# Differencing of two dates and Otsu's threshold, with no labels
name: otsu
