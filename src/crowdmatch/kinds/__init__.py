"""The kinds of answer. Each is one folder, and one line here.

A folder's `__init__.py` names its `METHODS` and any `TABLES` of its own. It imports nothing, so
that settings and `--help` stay quick. Its `kind.py` has `KIND`, an instance of `Kind`.
"""

from importlib import import_module
from typing import Any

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


def kind_tables() -> dict[str, tuple[str, list[tuple[str, Any, str]]]]:
    """By name: what a row is, and the name, Python type and meaning of each column but category."""
    declared = (getattr(import_module(folder), "TABLES", {}) for folder in FOLDERS.values())
    return {name: table for tables in declared for name, table in tables.items()}
