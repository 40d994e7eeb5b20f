"""What a set of cascades looks like, before any model."""
