"""Explanations for a terminal. Users' text is never read as markup or as an escape sequence."""

from collections.abc import Iterable, Iterator, Mapping

from rich import box
from rich.console import RenderableType, group
from rich.table import Column, Table
from rich.text import Text

from crowdmatch.explain.lookup import Row
from crowdmatch.explain.task import TaskExplanation
from crowdmatch.explain.user import UserExplanation
from crowdmatch.kinds.kind import kind_named
from crowdmatch.phrases import count, number, percent, printable, score
from crowdmatch.schemas import FLAG_MEANINGS

MOST_ROWS = 40
MOST_IMPUTED = 10
_WORDY = {
    "User",
    "Task",
    "Category",
    "Answer",
    "Result",
    "Flags",
    "Why",
    "Where",
    "Row",
    "Rests on",
}


@group()
def render_task(task: TaskExplanation) -> Iterator[RenderableType]:
    yield _text(f"Task {task['task_id']} in {task['category']}", "bold")
    if task["text"]:
        yield _text(task["text"], "italic")
    if task["result"]:
        yield from _heading(_headline(task["result"]))
    yield from map(_text, task["why"])
    if place := task["review_queue"]:
        yield _text(f"Number {place['rank']:,} of {place['of']:,} in the review queue.")
        yield _text(f"Queued because: {place['reason']}")
    if demand := task["open"]:
        yield _text(
            f"It is open, needs {count(demand['needed'], 'more answer')}, and is offered to "
            f"{count(demand['offers'], 'user')}."
        )
    if not task["result"]:
        return
    show = kind_named(task["result"]["kind"]).show
    yield from _table(
        "Answers",
        (
            {
                "User": answer["user_id"],
                "Answer": show(answer["label"], answer["number"]),
                "Weight": percent(answer["weight"]),
                "Credit": score(answer["credit"]),
                "Reliability": score(answer["reliability"]),
                "Bias": number(answer["bias"], digits=2),
                "Record": count(answer["user_answers"] or 0, "answer"),
                "Flags": ", ".join(answer["flags"]),
            }
            for answer in task["answers"]
        ),
        note="Weight is an answer's share in this task. Credit is how right it counts for its "
        "user. The columns after those are the user's, in this category.",
    )


def _headline(result: Row) -> str:
    kind = kind_named(result["kind"])
    shown = f"Result: {kind.show(result['label'], result['estimate'])}"
    if result["source"] == "gold":
        return f"{shown} (gold)"
    return f"{shown}, with {kind.certainty(result)}"


@group()
def render_user(user: UserExplanation) -> Iterator[RenderableType]:
    known = [row for row in user["categories"] if not row["imputed"]]
    imputed = [row for row in user["categories"] if row["imputed"]]
    yield _text(f"User {user['user_id']}", "bold")
    worked_in = count(sum(row["answers"] > 0 for row in known), "category", "categories")
    yield _text(f"{count(user['answers'], 'answer')} counted, in {worked_in}.")
    yield from _heading("Flags" if user["flags"] else "No flags")
    for flag in user["flags"]:
        yield _text(f"{flag['flag']} in {flag['category']}: {flag['evidence']}", "yellow")
    for name in sorted({flag["flag"] for flag in user["flags"]} & FLAG_MEANINGS.keys()):
        yield _text(f"{name} means that the user {FLAG_MEANINGS[name]}.", "dim")
    yield from _table(
        "Reliability and preference",
        map(_profile, known + imputed[:MOST_IMPUTED]),
        total=len(user["categories"]),
        note="Typical is the category's median. * is imputed: there is no evidence there.",
    )
    yield from _table(
        "Evidence",
        map(_evidence, known),
        note="Agreed is how far the answers match the results. Checked counts gold and reviews "
        "alone. Finished is the share of taken tasks that were not abandoned.",
    )
    yield from _costly_answers(user)
    yield from _offers(user)
    yield from _table(
        "Rejected rows that hold this id",
        (
            {"Where": f"{row['file']}:{row['line']}", "Why": row["reason"], "Row": row["row"]}
            for row in user["rejects"]
        ),
        total=user["reject_count"],
    )


def _profile(row: Row) -> dict[str, str]:
    return {
        "Category": row["category"],
        "Reliability": ("*" if row["imputed"] else "") + score(row["reliability"]),
        "90% interval": f"{score(row['low'])} to {score(row['high'])}",
        "Typical": score(row["typical_reliability"]),
        "Accuracy": percent(row["accuracy"]),
        "Preference": score(row["preference"]),
    }


def _evidence(row: Row) -> dict[str, str]:
    checked = f"{percent(row['checked_agreement'])} of {row['checked']:,}" if row["checked"] else ""
    return {
        "Category": row["category"],
        "Answers": f"{row['answers']:,}",
        "Agreed": percent(row["agreement"]),
        "Checked": checked,
        "Error": number(row["error"], digits=2),
        "Bias": number(row["bias"], digits=2),
        "Gave up": number(row["abandoned"] or None),
        "Finished": percent(row["completion_ratio"]),
    }


def _costly_answers(user: UserExplanation) -> Iterator[RenderableType]:
    return _table(
        "The answers that cost most",
        (
            {
                "Task": row["task_id"],
                "Category": row["category"],
                "Answer": kind_named(row["kind"]).show(row["label"], row["number"]),
                "Result": kind_named(row["kind"]).show(row["result_label"], row["result_number"]),
                "Rests on": count(row["answers"], "answer")
                if row["source"] == "crowd"
                else row["source"],
                "Confidence": "" if row["source"] == "gold" else percent(row["confidence"]),
            }
            for row in user["costly_answers"]
        ),
        total=user["costly_answer_count"],
    )


def _offers(user: UserExplanation) -> Iterator[RenderableType]:
    if not user["recommendations"]:
        yield from _heading("No recommendations")
        yield _text("Either no open task is left for this user, or a block or a limit applies.")
    yield from _table(
        "Recommendations",
        (
            {
                "#": str(row["rank"]),
                "Task": row["task_id"],
                "Category": row["category"],
                "Score": score(row["score"]),
                "Why": row["reason"],
            }
            for row in user["recommendations"]
        ),
    )


def _table(
    title: str, rows: Iterable[Mapping[str, str]], total: int = 0, note: str = ""
) -> Iterator[RenderableType]:
    """Nothing when there are no rows. A column with no value in any row is left out."""
    every_row = list(rows)
    shown, total = every_row[:MOST_ROWS], max(total, len(every_row))
    if not shown:
        return
    names = [name for name in shown[0] if any(row[name] for row in shown)]
    columns = [
        Column(name, justify="left" if name in _WORDY else "right", overflow="fold")
        for name in names
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1))
    for row in shown:
        table.add_row(*(_text(row[name]) for name in names))
    yield from _heading(title if len(shown) == total else f"{title} ({len(shown)} of {total:,})")
    yield table
    if note:
        yield _text(note, "dim")


def _heading(words: str) -> Iterator[RenderableType]:
    yield Text()
    yield _text(words, "bold")


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
