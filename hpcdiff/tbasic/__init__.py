"""T-BaSIC: forecasts of a topic's volume from pairwise diffusion on a follower graph."""
