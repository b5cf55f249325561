"""Measure methods and recommendations on a platform's own data."""
