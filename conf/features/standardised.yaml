# The bands alone, with mean 0 and deviation 1
name: standardised
