"""The release, as files and `--version` record it."""

__version__ = "0.1.0"
