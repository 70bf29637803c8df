"""The two papers' experiments beside their baselines, and the report on what they claim."""
