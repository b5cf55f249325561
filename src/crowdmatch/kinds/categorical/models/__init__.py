"""Methods for labels."""
