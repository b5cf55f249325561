"""The methods by name. Each is imported when first used, so a run pays only for its own."""

from pkgutil import resolve_name

from crowdmatch.models.problem import Method

VOTE = "kinds.categorical.models.majority:fit"
MEAN = "kinds.numeric.models.averages:fit_mean"

# The functions for labels and for numbers.
METHODS = {
    "auto": (
        "kinds.categorical.models.auto:fit",
        "kinds.numeric.models.auto:fit",
    ),
    "majority": (VOTE, MEAN),
    "mean": (VOTE, MEAN),
    "median": (VOTE, "kinds.numeric.models.averages:fit_median"),
    "crh": ("models.crh:fit_labels", "models.crh:fit_numbers"),
    "dawid_skene": ("kinds.categorical.models.dawid_skene:fit", MEAN),
    "glad": ("kinds.categorical.models.glad:fit_glad", MEAN),
    "efusion": ("kinds.categorical.models.glad:fit_efusion", MEAN),
    "urp": ("models.urp:fit_labels", "models.urp:fit_numbers"),
}


def method_named(name: str) -> Method:
    return Method(*(resolve_name(f"crowdmatch.{function}") for function in METHODS[name]))
