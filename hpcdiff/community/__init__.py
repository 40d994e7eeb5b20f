"""Communities and neighbours among a model's nodes."""
