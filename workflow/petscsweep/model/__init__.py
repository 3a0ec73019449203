"""The words that every other package speaks in: cells, options, events, states and findings."""
