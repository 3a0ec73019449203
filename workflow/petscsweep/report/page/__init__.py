"""report.html: one file, which needs no network."""
