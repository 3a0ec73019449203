"""What the Snakefile's rules call."""
