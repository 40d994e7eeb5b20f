"""Graphs, the sweep engine and the spreading models that run on it."""
