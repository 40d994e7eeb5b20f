"""Readers of users' files, the HDF5 formats and atomic writes."""
