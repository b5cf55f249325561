"""Which row is the header, and which of its columns are ours."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain

from crowdmatch.errors import InputError
from crowdmatch.readers.blocks import heading
from crowdmatch.readers.source import Source, listed, quoted
from crowdmatch.schemas import INPUTS, Table
from crowdmatch.settings import Settings

HEADER_SEARCH_ROWS = 100
SURE_HEADINGS = 3
ALIASES = {
    "task_id": ("task",),
    "user_id": ("worker", "worker_id", "user"),
    "value": ("label", "answer"),
    "time": ("timestamp",),
    "lat": ("latitude",),
    "lon": ("longitude", "lng"),
}
GOLD_NAMES = ("true_label", "ground_truth", "truth", "gold")
EXPORT_IDS = (
    "HITId",
    "ASSIGNMENT:worker_id",
    "_unit_id",
    "classification_id",
    "annotation_id",
    "ResponseId",
    "sheet_key",
)
OUR_NAMES = {column.name for table in INPUTS.values() for column in table.columns}


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What is left of a heading without case, padding and punctuation: `Task ID` is `task_id`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", heading(name)).casefold()))


def called(headings: Sequence[str], *names: str) -> list[str]:
    """For each of these names, the first heading that spells it."""
    keys = {key(name): name for name in reversed(headings)}
    return [keys[wanted] for wanted in map(key, names) if wanted in keys]


ID_KEYS = set(
    map(key, ("task_id", "user_id", *ALIASES["task_id"], *ALIASES["user_id"], *EXPORT_IDS))
)
KNOWN_KEYS = ID_KEYS | set(map(key, chain(OUR_NAMES, GOLD_NAMES, *ALIASES.values())))


def familiarity(row: Iterable[str], settings: Settings) -> int:
    """How many cells are headings that we know, or 0 if none of them names an id."""
    keys = set(map(key, row))
    mapped = {key(_scoped(theirs)[1]) for theirs in settings.columns}
    return len(keys & (KNOWN_KEYS | mapped)) if keys & (ID_KEYS | mapped) else 0


def find_header(rows: Sequence[Sequence[str]], settings: Settings) -> int:
    """The place of the header among a file's first rows, below any title or remarks.

    It is the first row with several known headings, or else the first wide one.
    """
    merits = []
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for place, row in enumerate(rows):
        known = familiarity(row, settings)
        if known >= SURE_HEADINGS:
            return place
        merits.append((known > 1, filled[place] > max(filled) / 2, known))
    return merits.index(max(merits))


def match_columns(headings: Sequence[str], table: Table, source: Source) -> dict[str, str]:
    """Our column names, each with the heading that holds it: by setting, by name or by alias."""
    by_key = defaultdict(list)
    for name in headings:
        by_key[key(name)].append(name)
    mapped = _mapped_keys(table, source.settings)

    def unmapped(*names: str) -> list[str]:
        return [name for k in map(key, names) if k not in mapped for name in by_key[k]]

    matches = {}
    for ours in table.schema:
        chosen = [name for k, target in mapped.items() if target == ours for name in by_key[k]]
        if chosen and unmapped(ours):
            source.note(f"{ours} is taken from {listed(chosen)}, as the setting 'columns' says")
        as_gold = unmapped(*GOLD_NAMES) if (table.name, ours) == ("gold", "value") else []
        if candidates := chosen or unmapped(ours) or as_gold or unmapped(*ALIASES.get(ours, ())):
            matches[ours] = _only(candidates, ours, source)
    return matches


def is_spelled_out(headings: Sequence[str], table: Table, settings: Settings) -> bool:
    """Whether the required columns are all there by our own names or by the setting `columns`."""
    mapped = _mapped_keys(table, settings)
    return not missing_columns([mapped.get(key(name), name) for name in headings], table)


def could_be(headings: Sequence[str], table: Table, settings: Settings) -> bool:
    """The same, with the other names that are accepted too."""
    ours = {key(name): own for own in table.schema for name in (own, *ALIASES.get(own, ()))}
    ours |= _mapped_keys(table, settings)
    return not missing_columns([ours.get(key(name), name) for name in headings], table)


def missing_columns(matches: Collection[str], table: Table) -> list[str]:
    return [c.name for c in table.columns if c.required and c.name not in matches]


def _only(candidates: list[str], ours: str, source: Source) -> str:
    if len(candidates) > 1:
        raise source.error(
            f"the columns {listed(map(heading, candidates))} could each be {ours}; "
            "rename one, or choose with the setting 'columns'"
        )
    return candidates[0]


def _mapped_keys(table: Table, settings: Settings) -> dict[str, str]:
    mapped = {}
    for theirs, ours in settings.columns.items():
        if ours not in OUR_NAMES:
            raise InputError(
                f"Setting 'columns' maps {quoted(theirs)} to {quoted(ours)}, which is none of our "
                "columns; write your name first, as in annotator=user_id."
            )
        scope, name = _scoped(theirs)
        if scope in (None, table.name) and ours in table.schema:
            mapped[key(name)] = ours
    return mapped


def _scoped(name: str) -> tuple[str | None, str]:
    """`tasks.id` is the column `id`, in the tasks table only."""
    table, _, rest = name.partition(".")
    return (table, rest) if table in INPUTS and rest else (None, name)
