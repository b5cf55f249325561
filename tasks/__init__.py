"""Prefect tasks: thin steps around the library."""
