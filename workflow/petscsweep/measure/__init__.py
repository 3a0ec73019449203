"""From raw runs to a snapshot: whether each run counts, its time, and what looks wrong in it."""
