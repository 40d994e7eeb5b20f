"""Answers drawn from cascades and from trained models."""
