"""Whom to tell, and whom to stop: seeds and blockers on a graph."""
