"""Our own HDF5 files, and writing any output safely."""
