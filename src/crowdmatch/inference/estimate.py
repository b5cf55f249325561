"""Fit the chosen method to each category."""

from collections.abc import Sequence
from dataclasses import replace

from crowdmatch.inference.fitted import FittedGroup, Group
from crowdmatch.inference.problems import cut_groups
from crowdmatch.models.compiled import map_in_threads
from crowdmatch.models.problem import Fit, LabelProblem, NumberProblem, Problem
from crowdmatch.models.registry import method_named
from crowdmatch.settings import Settings
from crowdmatch.staging import Snapshot

# A category this size is worth a step of its own. Smaller ones share a step.
BATCH_ANSWERS = 2_000
MOST_BATCHES = 100


def plan_groups(snapshot: Snapshot, settings: Settings) -> list[Group]:
    """One group for each category and kind, ready to be fitted in any order."""
    groups = cut_groups(snapshot, settings)
    survey = method_named(settings.method).survey
    if survey is None or not groups:
        return groups
    records = survey([group.problem for group in groups], settings)
    return [
        replace(group, problem=replace(group.problem, record=record))
        for group, record in zip(groups, records, strict=True)
    ]


def batch_groups(groups: Sequence[Group]) -> list[list[Group]]:
    """Consecutive groups, gathered so that no batch is tiny."""
    enough = max(BATCH_ANSWERS, sum(len(group.problem.task) for group in groups) // MOST_BATCHES)
    batches: list[list[Group]] = []
    size = enough
    for group in groups:
        answers = len(group.problem.task)
        if size >= enough or answers >= enough:
            batches.append([])
            size = 0
        batches[-1].append(group)
        size += answers
    return batches


def fit_problem(problem: Problem, settings: Settings) -> Fit:
    method = method_named(settings.method)
    if isinstance(problem, LabelProblem):
        return method.labels(problem, settings)
    assert isinstance(problem, NumberProblem)
    return method.numbers(problem, settings)


def with_fit(group: Group, fit: Fit) -> FittedGroup:
    return FittedGroup(group.category, group.tasks, group.answers, group.problem, fit)


def fit_group(group: Group, settings: Settings) -> FittedGroup:
    return with_fit(group, fit_problem(group.problem, settings))


def fit_all(snapshot: Snapshot, settings: Settings) -> list[FittedGroup]:
    def fit_batch(batch: list[Group]) -> list[FittedGroup]:
        return [fit_group(group, settings) for group in batch]

    batches = batch_groups(plan_groups(snapshot, settings))
    fitted = map_in_threads(fit_batch, batches, settings.thread_count)
    return [group for batch in fitted for group in batch]
