# The bands at several scales; for two dates, their difference and its length too
name: multiscale
