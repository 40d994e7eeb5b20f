"""Independent cascades, linear thresholds and rumours on a graph."""
