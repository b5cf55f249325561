"""A measurement or an estimate."""
