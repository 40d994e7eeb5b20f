"""Independent cascades and rumours on a graph."""
