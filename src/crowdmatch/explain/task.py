"""One task: each answer, how much it counted, and why the result won."""

from pathlib import Path
from typing import TypedDict

import polars as pl

from crowdmatch.explain.lookup import Row, first, records, unknown_id
from crowdmatch.kinds.kind import kind_named
from crowdmatch.kinds.texts import Vote, count_votes
from crowdmatch.store.scanning import scan


class TaskExplanation(TypedDict):
    task_id: str
    category: str
    text: str | None
    """Known for the tasks in the queue."""
    result: Row | None
    """None for an open task that nobody has answered."""
    why: list[str]
    votes: list[Vote]
    answers: list[Row]
    """The weightiest first, with their users' figures in the task's category."""
    review_queue: Row | None
    open: Row | None


def explain_task(night: Path, task_id: str) -> TaskExplanation:
    """`night` is a published folder, such as `HOME/latest`."""
    night = night.resolve()  # Once, as `latest` may move while we read.

    def rows(table: str) -> pl.LazyFrame:
        return scan(night, table).filter(task_id=task_id).drop("task_id")

    known = first(rows("truths")) or first(rows("open_tasks"))
    if known is None:
        raise unknown_id(night, "task", task_id, ["truths", "open_tasks"])
    category, result = known["category"], first(rows("truths").drop("category"))
    answers = _with_users(night, rows("contributions").collect(), category)
    queue = scan(night, "review_queue").with_columns(of=pl.len())
    details = first(rows("task_details"))
    return TaskExplanation(
        task_id=task_id,
        category=category,
        text=details["text"] if details else None,
        result=result,
        why=_why(result, answers),
        votes=count_votes(answers),
        answers=records(answers),
        review_queue=first(queue.filter(task_id=task_id).select("rank", "of", "gain", "reason")),
        open=first(rows("open_tasks").drop("category")),
    )


def _with_users(night: Path, answers: pl.DataFrame, category: str) -> pl.DataFrame:
    theirs = pl.col("user_id").is_in(answers["user_id"].to_list()) & pl.col("category").eq(category)
    skills = (
        scan(night, "reliability")
        .filter(theirs)
        .select("user_id", "reliability", "bias", user_answers="answers")
    )
    flags = scan(night, "flags").filter(theirs).group_by("user_id").agg(flags=pl.col("flag").sort())
    return (
        answers.lazy()
        .join(skills, on="user_id", how="left")
        .join(flags, on="user_id", how="left")
        .with_columns(pl.col("flags").fill_null([]))
        .sort("weight", "user_id", descending=[True, False])
        .collect()
    )


def _why(result: Row | None, answers: pl.DataFrame) -> list[str]:
    if result is None:
        return ["Nobody has answered it yet."]
    sentences = {
        "gold": ["This is the task's gold answer, which stands whatever users say."],
        "review": ["An expert reviewed the task, and the result follows that review."],
    }.get(result["source"], [])
    if answers.is_empty():
        return [*sentences, "No user has answered it."]
    sentences += kind_named(result["kind"]).why(result, answers)
    if result["settled"]:
        return [*sentences, "It is settled: more answers would not be worth buying."]
    return [*sentences, "It is not settled: more answers or a review could change it."]
