"""Why a label won. Each sentence states only what the night's tables show."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from crowdmatch.kinds.texts import Vote, count_votes
from crowdmatch.phrases import percent


def why(result: Mapping[str, Any], answers: pl.DataFrame) -> list[str]:
    label, total, votes = result["label"], result["answers"], count_votes(answers)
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
