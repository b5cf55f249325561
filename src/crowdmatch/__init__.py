"""True answers, user profiles, task offers and a review queue from a crowd platform's logs."""

from importlib import import_module
from typing import TYPE_CHECKING

from crowdmatch.errors import InputError

if TYPE_CHECKING:
    from crowdmatch.api import Inference, infer, recommend

__all__ = ["Inference", "InputError", "infer", "recommend"]


def __getattr__(name: str) -> object:
    # The numerical stack loads on first use, so that `crowdmatch --help` stays quick.
    if name in __all__:
        return getattr(import_module("crowdmatch.api"), name)
    raise AttributeError(f"module 'crowdmatch' has no attribute {name!r}")
