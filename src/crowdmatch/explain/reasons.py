"""Say why a result won. Each sentence states only what the night's tables show."""

from collections.abc import Sequence
from typing import TypedDict

import polars as pl

from crowdmatch.phrases import number, percent


class Result(TypedDict):
    kind: str
    label: str | None
    confidence: float | None
    estimate: float | None
    low: float | None
    high: float | None
    answers: int
    difficulty: float | None
    source: str
    settled: bool


class Vote(TypedDict):
    label: str
    answers: int
    weight: float


def why(result: Result | None, votes: Sequence[Vote], answers: pl.DataFrame) -> list[str]:
    if result is None:
        return ["Nobody has answered it yet."]
    sentences = {
        "gold": ["This is the task's gold answer, which stands whatever users say."],
        "review": ["An expert reviewed the task, and the result follows that review."],
    }.get(result["source"], [])
    if answers.is_empty():
        return [*sentences, "No user has answered it."]
    if result["estimate"] is None:
        sentences += _about_labels(result, votes)
    else:
        sentences += _about_numbers(result["estimate"], result["source"], answers)
    if result["settled"]:
        return [*sentences, "It is settled: more answers would not be worth buying."]
    return [*sentences, "It is not settled: more answers or a review could change it."]


def _about_labels(result: Result, votes: Sequence[Vote]) -> list[str]:
    label, total = result["label"], result["answers"]
    nobody = Vote(label="", answers=0, weight=0)
    winner = next((vote for vote in votes if vote["label"] == label), nobody)
    rival = next((vote for vote in votes if vote is not winner), None)
    if rival is None:
        return [f"{'The only user' if total == 1 else f'All {total:,} users'} said '{label}'."]
    backers = "Nobody" if winner is nobody else f"{winner['answers']:,} of {total:,} users"
    tally = f"{backers} said '{label}', and {rival['answers']:,} said '{rival['label']}'."
    if result["source"] != "crowd":
        return [tally]
    return [tally, _what_decided(winner, rival)]


def _what_decided(winner: Vote, rival: Vote) -> str:
    if not winner["answers"]:
        return (
            "A label that nobody gave can win when those who answered are so often wrong that "
            "their word says little, or points the other way."
        )
    shares = f"{percent(winner['weight'])} of the say against {percent(rival['weight'])}"
    if winner["weight"] > rival["weight"]:
        if winner["answers"] > rival["answers"]:
            return f"It has the most answers, and {shares}."
        return f"It won because its users' records earn them more weight: {shares}."
    if (winner["answers"], winner["weight"]) == (rival["answers"], rival["weight"]):
        return "The two sides are level in number and weight, so the result is a near thing."
    return (
        f"It has only {shares}, so weight alone did not decide. The method also allows for "
        "which labels each user tends to confuse and how common each label is."
    )


def _about_numbers(estimate: float, source: str, answers: pl.DataFrame) -> list[str]:
    given = answers["number"].sort()
    low, high = given[0], given[-1]
    sentences = [
        f"The only answer was {number(low)}."
        if len(given) == 1
        else f"The {len(given):,} answers run from {number(low)} to {number(high)}, "
        f"with a median of {number(given.quantile(0.5, 'linear'))}."
    ]
    if source != "crowd":
        return sentences
    if answers["weight"].n_unique() > 1:
        most, least = (
            f"{percent(row['weight'])} for {number(row['number'])} from {row['user_id']}"
            for row in answers[[0, -1]].to_dicts()
        )
        sentences.append(f"Their say runs from {most} down to {least}.")
    elif len(given) > 1:
        sentences.append("They all had the same say.")
    if not low <= estimate <= high:
        sentences.append(
            "The result lies outside what was answered, because the method corrects for what "
            "the rest of the category shows, such as users who read high or low."
        )
    return sentences
