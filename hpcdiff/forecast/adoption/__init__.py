"""Who will respond next."""
