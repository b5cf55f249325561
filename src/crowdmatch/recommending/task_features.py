"""The tasks' own columns, in the form that preference models read."""

import numpy as np
import polars as pl

from crowdmatch.models.preference.dataset import CATEGORY, COLUMN, Attribute, Singles, TaskFeatures
from crowdmatch.recommending.window import Window, places_of, singles

HOURS_PER_PART_OF_DAY = 4
MOST_NUMBERED_CLASSES = 24
TASKS_PER_ID = 10
# A quantity is cut into this many bands of equal size.
BANDS = 8
# A value that fewer tasks share, such as a link, says nothing about another task.
LEAST_TASKS_PER_VALUE = 2


def task_features(window: Window) -> TaskFeatures:
    tasks = window.tasks
    found = {name: _attribute(tasks[name]) for name in sorted(tasks.columns) if COLUMN in name}
    found["opening time"] = _numbered(tasks["opening_hour"] // HOURS_PER_PART_OF_DAY)
    category = Attribute.of(tasks["category"].to_numpy(writable=True), len(window.categories) + 1)
    return TaskFeatures(
        attributes={CATEGORY: category, **{name: a for name, a in found.items() if _varies(a)}},
        pay=_relative_pay(tasks["payment"]),
        place=places_of(tasks),
        opens=singles(tasks["opens"]),
        closes=singles(tasks["closes"]),
        needed=singles(tasks["answers_needed"]),
    )


def _relative_pay(payment: pl.Series) -> Singles:
    """The log of pay over the median, in any currency, with room for tasks that pay nothing."""
    pay, paid = payment.clip(lower_bound=0).to_numpy(), payment.filter(payment > 0).to_numpy()
    median = np.median(paid) if len(paid) else 1
    relative: Singles = np.log((np.minimum(pay / median, 1e3) + 0.1) / 1.1).astype(np.float32)
    return relative


def _attribute(text: pl.Series) -> Attribute:
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() == text.null_count() and _is_a_quantity(numbers.drop_nulls()):
        return _numbered(((numbers.rank("min") - 1) / numbers.count() * BANDS).floor())
    counts = text.drop_nulls().alias("value").value_counts()
    shared = counts.filter(pl.col("count") >= LEAST_TASKS_PER_VALUE).sort("count", "value")
    return _numbered(text.cast(pl.Enum(shared["value"]), strict=False).to_physical())


def _is_a_quantity(numbers: pl.Series) -> bool:
    """Rather than a few classes, or whole numbers that repeat a lot, such as a requester's id."""
    distinct, whole = numbers.n_unique(), (numbers == numbers.floor()).all()
    return distinct > MOST_NUMBERED_CLASSES and not (
        whole and TASKS_PER_ID * distinct <= len(numbers)
    )


def _numbered(number: pl.Series) -> Attribute:
    return Attribute.of((number.cast(pl.Int32) + 1).fill_null(0).to_numpy(writable=True))


def _varies(attribute: Attribute) -> bool:
    return bool((attribute.code != attribute.code[:1]).any())
