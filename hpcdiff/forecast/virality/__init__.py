"""Predicting how large a cascade will grow from its first window."""
