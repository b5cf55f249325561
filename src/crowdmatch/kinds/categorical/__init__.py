"""One label out of several."""

METHODS = {
    "auto": "models.auto:fit",
    "majority": "models.majority:fit",
    "dawid_skene": "models.dawid_skene:fit",
    "glad": "models.glad:fit_glad",
    "efusion": "models.glad:fit_efusion",
    "crh": "models.loss:fit_crh",
    "urp": "models.loss:fit_urp",
}
