"""The numerical models: arrays in, frozen results out."""
