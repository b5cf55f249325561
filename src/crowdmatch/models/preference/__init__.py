"""Models of what users choose."""
