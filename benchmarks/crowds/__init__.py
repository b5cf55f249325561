"""Crowds drawn at random, for the stress benchmarks and their tests."""
