"""Forecasts of single cascades."""
