"""One module for each annotation format. Its FORMAT is found by itself."""
