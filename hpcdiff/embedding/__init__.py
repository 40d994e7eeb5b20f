"""Node embeddings learned from cascades."""
