"""The HTML pages, and the report of one run. Matplotlib would take longer than a short run."""
