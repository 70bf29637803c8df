"""Many runs: which they are, where they run, and how they compare."""
