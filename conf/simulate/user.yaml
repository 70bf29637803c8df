# No simulation: the points and boxes of dataset=files
name: user
