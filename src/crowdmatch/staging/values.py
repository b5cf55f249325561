"""Turn the values of answers, gold, reviews and options into labels and numbers."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Codes, Counts
from crowdmatch.readers.cells import CHOICE_SEPARATOR, as_text, spell
from crowdmatch.readers.lists import NOTHING_HERE, parse_list, shape_of
from crowdmatch.readers.slices import in_slices
from crowdmatch.staging.codes import compact, take
from crowdmatch.staging.deduplicate import latest
from crowdmatch.staging.kinds import as_number

NOT_A_NUMBER = "the category is numeric, and this is not a finite number"
NOT_AN_OPTION = "this is not among the task's options"
DRAWN = (
    "task",
    "The boxes, points, spans or shapes of {} were compared by their labels only, not their "
    "positions, so without gold none of them is settled.",
)
# Beyond this, squares and sums of answers overflow.
LARGEST_NUMBER = 1e100
UNLABELLED: dict[str | None, str] = {
    "boxes": "box",
    "points": "point",
    "spans": "span",
    "shapes": "shape",
}


def read_lists(texts: pl.Series) -> pl.DataFrame:
    """Each value as the `label` that it is compared by, and whether it is `drawn`.

    A list is its choices, sorted and joined by bars. A drawing is the set of its marks' labels.
    """
    drawn = pl.repeat(False, len(texts), eager=True)
    places = (texts.str.starts_with("[") | texts.str.starts_with("{")).arg_true()
    if len(places):
        labels, are_drawn = zip(*map(_read_list, texts.gather(places)), strict=True)
        texts, drawn = texts.clone().scatter(places, labels), drawn.scatter(places, are_drawn)
    return pl.DataFrame({"label": texts, "drawn": drawn})


def _read_list(text: str) -> tuple[str, bool]:
    items = parse_list(text)
    if items is None:
        return text, False
    marks = [item for item in items if isinstance(item, dict)]
    named = {
        spell(mark.get("label")) or UNLABELLED.get(shape_of(mark)) or spell(mark) for mark in marks
    }
    plain = [spell(item) for item in items if not isinstance(item, dict)]
    choices = sorted(filter(None, (name.strip() for name in [*named, *plain] if name)))
    return CHOICE_SEPARATOR.join(choices) or NOTHING_HERE, any(map(shape_of, marks))


def without_abstentions(rows: pl.DataFrame, texts: pl.Series, abstain: list[str]) -> pl.DataFrame:
    if not abstain:
        return rows
    is_abstention = label_key(texts).is_in(label_key(pl.Series(abstain)).implode())
    return rows.filter(~is_abstention.gather(rows["value"]))


def with_drawn(tasks: pl.DataFrame, answers: pl.DataFrame, is_drawn: pl.Series) -> pl.DataFrame:
    """`drawn` says that some answer has positions. `is_drawn` is per value code.

    Only then does the text keep its padding, which spans count.
    """
    drawn = pl.repeat(False, tasks.height, eager=True)
    if is_drawn.any():
        drawn.scatter(answers["task"].filter(is_drawn.gather(answers["value"])).unique(), True)
    text = pl.when(drawn).then("text").otherwise(as_text(tasks["text"]))
    return tasks.with_columns(drawn=drawn, text=text)


def label_key(text: pl.Series) -> pl.Series:
    """Equal for labels that differ only in case, padding, Unicode form or the order of choices."""
    return pl.concat(map(_label_key, in_slices(text)))


def _label_key(text: pl.Series) -> pl.Series:
    def choice(cell: pl.Expr) -> pl.Expr:
        return cell.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")

    keys = text.to_frame().select(choice(pl.first().str.normalize("NFC").str.to_lowercase()))
    key = keys.to_series()
    several = key.str.contains(CHOICE_SEPARATOR, literal=True).arg_true()
    choices = key.gather(several).str.split(CHOICE_SEPARATOR).list.eval(choice(pl.element()))
    return key.scatter(several, choices.list.sort().list.join(CHOICE_SEPARATOR))


class Values:
    """What each value code means in each task."""

    def __init__(self, texts: pl.Series, tasks: pl.DataFrame) -> None:
        """`tasks` has category, numeric, and options as lists of value codes."""
        self._texts = texts
        self._tasks = tasks
        number = as_number(texts)
        self._numbers = pl.select(pl.when(number.abs() < LARGEST_NUMBER).then(number)).to_series()
        self._options = (
            tasks.select("numeric", value="options")
            .with_columns(task=pl.int_range(pl.len(), dtype=pl.Int32))
            .filter(pl.col("value").is_not_null() & ~pl.col("numeric"))
            .select("task", "value")
            .explode("value")
        )

    def faults(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose value their task cannot take, as `index` and `reason`."""
        rows = rows.select("task", "value").with_row_index()
        faults = [rows.clear().select("index", reason=pl.lit(""))]
        if self._tasks["numeric"].any():
            unreadable = self._numbers.is_null().gather(rows["value"])
            wrong = rows.filter(self._is_numeric(rows) & unreadable)
            faults.append(wrong.select("index", reason=pl.lit(NOT_A_NUMBER)))
        if self._options.height:
            wrong = self._outside_options(rows)
            faults.append(wrong.select("index", reason=pl.lit(NOT_AN_OPTION)))
        return pl.concat(faults)

    def resolve(
        self, tables: list[pl.DataFrame]
    ) -> tuple[list[pl.DataFrame], pl.Series, pl.Series]:
        """The tables with `label` and `number` in place of `value`, the labels, and the options.

        Each category has its own run of label codes, and its own commonest spellings.
        """
        every = pl.concat([rows.select("task", "value") for rows in [*tables, self._options]])
        meanings, labels, place = self._meanings(every)
        resolved, start = [], 0
        for rows in [*tables, self._options]:
            resolved.append(rows.drop("value").hstack(meanings[place[start : start + len(rows)]]))
            start += len(rows)
        options = resolved.pop()
        return resolved, labels, self._option_lists(options, resolved, labels).alias("options")

    def _is_numeric(self, rows: pl.DataFrame) -> pl.Series:
        return self._tasks["numeric"].gather(rows["task"])

    def _outside_options(self, rows: pl.DataFrame) -> pl.DataFrame:
        restricted = self._tasks["options"].is_not_null() & ~self._tasks["numeric"]
        # Nearly all answers are spelt as their option is, which spares comparing their text.
        bounded, offered = rows.filter(restricted.gather(rows["task"])), self._options
        if offered.height > bounded.height:  # A join holds its right side in a hash table.
            offered = offered.join(bounded, on=["task", "value"], how="semi")
        others = bounded.join(offered, on=["task", "value"], how="anti")
        options = self._options.join(others, on="task", how="semi")
        allowed = options.select("task", choice=label_key(self._texts.gather(options["value"])))
        chosen = others.with_columns(choice=label_key(self._texts.gather(others["value"])))
        return (
            chosen.filter(pl.col("choice") != NOTHING_HERE)
            .join(allowed, on=["task", "choice"], how="anti")
            .with_columns(pl.col("choice").str.split(CHOICE_SEPARATOR))
            .explode("choice")
            .join(allowed, on=["task", "choice"], how="anti")
            .unique("index")
        )

    def _meanings(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, Codes]:
        """The label or number of each distinct (category, kind, value), and each row's place."""
        n_values = max(len(self._texts), 1)
        group = 2 * self._tasks["category"].cast(pl.Int64) + self._tasks["numeric"]
        pair = take(group.to_numpy() * n_values, rows["task"].to_numpy())
        pair += rows["value"].to_numpy()
        pairs, place, uses = compact(pair, int(group.to_numpy().max(initial=0) + 1) * n_values)
        groups, value = np.divmod(pairs, n_values)
        is_label = groups % 2 == 0
        label = np.full(len(pairs), -1, np.int32)
        label[is_label], labels = self._pooled(groups[is_label], value[is_label], uses[is_label])
        meanings = pl.DataFrame({"label": label, "number": self._numbers.gather(value)}).select(
            pl.when(pl.col("label") >= 0).then("label"), pl.when(pl.col("label") < 0).then("number")
        )
        return meanings, labels, place

    def _pooled(self, group: Counts, value: Counts, uses: Counts) -> tuple[Codes, pl.Series]:
        """Each spelling's label, numbered in order of group and key, and each label's commonest."""
        text = self._texts.gather(value)
        size = len(text) + 1
        key = group * size + label_key(text).rank("dense").to_numpy()
        _, label, spellings = compact(key, int(group.max(initial=0) + 1) * size)
        shown = np.empty(len(spellings), np.uint32)
        shown[label] = np.arange(len(label), dtype=np.uint32)
        rivals = np.flatnonzero(spellings[label] > 1)
        ranked = pl.DataFrame({"row": rivals, "label": label[rivals], "uses": uses[rivals]})
        ranked = ranked.sort(-pl.col("uses"), text.gather(rivals).str.strip_chars())
        winners = ranked.unique("label", keep="first")
        shown[winners["label"].to_numpy()] = winners["row"].to_numpy()
        return label, text.gather(shown).str.strip_chars().alias("text")

    def _option_lists(
        self, options: pl.DataFrame, tables: list[pl.DataFrame], labels: pl.Series
    ) -> pl.Series:
        """Per task, its sorted label codes. Options do not bound a task that takes a list."""
        if options.is_empty():
            return pl.repeat(None, len(self._tasks), dtype=pl.List(pl.Int32), eager=True)
        is_list = labels.str.contains(CHOICE_SEPARATOR, literal=True) | (labels == NOTHING_HERE)
        several = is_list.arg_true().cast(pl.Int32)
        for rows in tables if len(several) else []:
            takes_several = rows.filter(pl.col("label").is_in(several.implode()))
            options = options.join(takes_several, on="task", how="anti")
        lists = latest(options, "task", "label").group_by("task").agg("label")
        every_task = pl.select(task=pl.int_range(len(self._tasks), dtype=pl.Int32))
        return every_task.join(lists, on="task", how="left", maintain_order="left")["label"]
