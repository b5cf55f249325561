"""Numbers and text as people read them. A missing value is an empty string."""

import math
import unicodedata

# Control codes, and the marks that turn the rest of a line round.
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
_PLAIN_RANGE = (1e-4, 1e15)


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is only close to it."""
    if share is None:
        return ""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def score(share: float | None) -> str:
    return "" if share is None else f"{share:.2f}"


def number(amount: float | None, digits: int = 5) -> str:
    """Rounded to that many significant digits, but never before the decimal point."""
    if amount is None:
        return ""
    if not _PLAIN_RANGE[0] <= abs(amount) < _PLAIN_RANGE[1]:
        return f"{amount + 0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(amount))), 0)
    written = f"{amount:,.{decimals}f}"
    return written.rstrip("0").rstrip(".") if decimals else written


def printable(text: str) -> str:
    """Spell out the characters that a terminal or page would act on."""
    return "".join(repr(char)[1:-1] if _is_unsafe(char) else char for char in text)


def _is_unsafe(char: str) -> bool:
    return (
        unicodedata.category(char) == "Cc" or unicodedata.bidirectional(char) in _UNSAFE_DIRECTIONS
    )
