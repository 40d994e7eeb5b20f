"""Topics that compete for attention: their model, and the graphs that their users form."""
