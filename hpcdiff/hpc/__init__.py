"""Running on clusters: batch scripts, diagnosis, and measured and projected scaling."""
