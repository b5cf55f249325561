"""Methods for numbers."""
