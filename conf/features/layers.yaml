# For map layers: amounts with their relief and roughness, and categories with their profiles
name: layers
