"""An import from end to end: reading in parts, on any ranks, and adding to a data file."""
