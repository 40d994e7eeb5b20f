"""What `info` and `export` show of each kind of file."""
