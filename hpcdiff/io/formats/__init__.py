"""The field's formats for cascades."""
