"""A kind for the tests: a compass bearing such as `350°`, for which 359 is close to 1."""

METHODS = {"medoid": "kind:fit"}
TABLES = {"sites": ("a site", [("site", str, "its name"), ("sightings", int, "its answers")])}
