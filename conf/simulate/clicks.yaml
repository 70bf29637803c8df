# Clicks on class 1 of one scene, and bounds on its area
name: clicks
