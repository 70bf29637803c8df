# Indian Pines: soybean fields (AVIRIS)
name: indian_pines
