"""From a config to a run folder, and from run folders to reports."""
