# Basin: a simulated landscape with an aquifer
name: basin
