"""A module for each kind of HDF5 file, which says what `info` and `export` do with it."""
