# Farmland: Indian Pines with a simulated second date
name: farmland
