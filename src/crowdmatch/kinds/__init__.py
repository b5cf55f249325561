"""The kinds of answer. Each is one folder, and one line here.

A folder's `__init__.py` names its methods and imports nothing, so that settings and `--help` stay
quick. Its `kind.py` has `KIND`, an instance of `crowdmatch.kinds.kind.Kind`.
"""

from importlib import import_module

FOLDERS = {
    "categorical": "crowdmatch.kinds.categorical",
    "numeric": "crowdmatch.kinds.numeric",
}
DEFAULT = next(iter(FOLDERS))
"""The kind of a category that states none, and whose values no other kind recognises."""


def methods_of(kind: str) -> dict[str, str]:
    """Each method's function, as `module:name` within the kind's folder."""
    methods: dict[str, str] = import_module(FOLDERS[kind]).METHODS
    return methods


def method_names() -> tuple[str, ...]:
    return tuple({method: None for kind in FOLDERS for method in methods_of(kind)})
