"""The SQL files, by name."""

from functools import cache
from importlib.resources import files


@cache
def query(name: str) -> str:
    """The text of a file such as `marts/completion_ratios`."""
    return files(__name__).joinpath(f"{name}.sql").read_text(encoding="utf-8")
