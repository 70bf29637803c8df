"""One module for each raster format. Its FORMAT is found by itself."""
