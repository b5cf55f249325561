"""A measurement or an estimate."""

METHODS = {
    "auto": "models.auto:fit",
    "mean": "models.averages:fit_mean",
    "median": "models.averages:fit_median",
    "crh": "models.loss:fit_crh",
    "urp": "models.loss:fit_urp",
}
