"""The methods by name. Each is imported when first used, so a run pays only for its own."""

from pkgutil import resolve_name

from crowdmatch.models.problem import Method

VOTE = "labels.majority:fit"
MEAN = "numbers.plain:fit_mean"

# The functions for labels and for numbers, then the survey if there is one.
METHODS = {
    "auto": ("labels.auto:fit", "numbers.auto:fit", "labels.auto:survey"),
    "majority": (VOTE, MEAN),
    "mean": (VOTE, MEAN),
    "median": (VOTE, "numbers.plain:fit_median"),
    "crh": ("crh:fit_labels", "crh:fit_numbers", "crh:survey"),
    "dawid_skene": ("labels.dawid_skene:fit", MEAN),
    "glad": ("labels.glad:fit_glad", MEAN),
    "efusion": ("labels.glad:fit_efusion", MEAN),
    "urp": ("urp:fit_labels", "urp:fit_numbers"),
}


def method_named(name: str) -> Method:
    return Method(*(resolve_name(f"{__package__}.{function}") for function in METHODS[name]))
