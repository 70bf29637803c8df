# Hermiston: irrigated fields at two dates (Hyperion)
name: hermiston
