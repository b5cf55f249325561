"""Which of an export's answer columns are questions that users can agree on."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from crowdmatch.readers.cells import as_text
from crowdmatch.readers.source import Source, listed

REMARKS = re.compile(r"comment|feedback|remark|^submit", re.IGNORECASE)
ENOUGH_REPEATS = 20
FEW_LABELS = 4
PROSE_WORDS = 4


def asked_for(candidates: Collection[str], source: Source) -> list[str]:
    """The candidates that the setting `questions` names, with or without a platform's prefix."""
    wanted = {
        re.sub(r"^(answer\.|output:)", "", name.casefold()) for name in source.settings.questions
    }
    return [name for name in candidates if name.casefold() in wanted]


def choose(items: pl.Series, answers: Mapping[str, pl.Series], source: Source) -> list[str]:
    """The questions in the settings, or else the columns that are not remarks or hidden fields."""
    if source.settings.questions:
        if chosen := asked_for(answers, source):
            return chosen
        raise none_asked_for(answers, source)
    plausible = [name for name, cells in answers.items() if not _is_remarks(name, cells)]
    chosen = [name for name in plausible if not _is_hidden_field(items, answers[name])]
    chosen = chosen or plausible or list(answers)
    if len(answers) > 1:
        left_out = [name for name in answers if name not in chosen]
        source.note(
            f"the questions are {listed(chosen)}"
            + (f", and not {listed(left_out)}" if left_out else "")
            + "; the setting 'questions' picks among them"
        )
    return chosen


def none_asked_for(candidates: Collection[str], source: Source) -> Exception:
    return source.error(
        f"the setting 'questions' names {listed(source.settings.questions)}, "
        f"and its questions are {listed(candidates)}"
    )


def is_single(candidates: Collection[str], source: Source) -> bool:
    """Decided by the header and the settings, not the rows, so that later exports agree."""
    return len(source.settings.questions or candidates) == 1


def differs_by_user(items: pl.Series, cells: pl.Series) -> bool:
    pairs = pl.DataFrame({"item": items, "cell": cells}).drop_nulls()
    return pairs.n_unique() > pairs["item"].n_unique()


def by_question(
    work: pl.DataFrame,
    answers: Mapping[str, pl.Series],
    questions: list[str],
    gold: Mapping[str, pl.Series],
) -> pl.DataFrame:
    """The work once for each question, with that question's answers and gold."""
    gold = {name.casefold(): cells for name, cells in gold.items()}
    return pl.concat(
        work.with_columns(
            question=pl.lit(name),
            value=as_text(answers[name]),
            gold=gold.get(name.casefold(), pl.lit(None, pl.String)),
        )
        for name in questions
    )


def _is_hidden_field(items: pl.Series, cells: pl.Series) -> bool:
    """A form may send back part of its input: alike for all users, yet different for each item."""
    has_repeats = len(items) - items.n_unique() >= ENOUGH_REPEATS
    is_per_item = cells.n_unique() > max(FEW_LABELS, items.n_unique() / 2)
    return has_repeats and is_per_item and not differs_by_user(items, cells)


def _is_remarks(name: str, cells: pl.Series) -> bool:
    written = cells.drop_nulls()
    if written.is_empty() or REMARKS.search(name):
        return True
    is_long = written.str.count_matches(r"\S+") >= PROSE_WORDS
    is_one_off = is_long & written.is_unique()
    return len(written) > 1 and is_one_off.sum() > max(PROSE_WORDS, len(written) / 2)
