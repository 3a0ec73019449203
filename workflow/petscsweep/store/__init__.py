"""The raw files of a results folder, as records. Nothing here reads a meaning into them."""
