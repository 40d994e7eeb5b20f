"""Drawing that knows no subject: arrays in, a Figure out."""
