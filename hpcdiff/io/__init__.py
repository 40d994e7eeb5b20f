"""Users' files, and our own."""
