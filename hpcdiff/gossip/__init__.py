"""Rapid propagation of information (RPI) in call records: detection, analyses and models."""
