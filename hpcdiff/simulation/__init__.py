"""The sweep engine, which knows no model."""
