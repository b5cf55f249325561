"""A home on disk: the warehouse, the published nights and the record of runs."""
