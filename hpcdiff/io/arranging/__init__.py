"""From loose events to rows that are grouped both ways and ordered for locality."""
