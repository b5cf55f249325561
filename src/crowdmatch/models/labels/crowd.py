"""The model of a crowd behind `auto`, in three forms.

In the simple form each user has one accuracy, drawn toward the crowd's. The even form adds a
confusion matrix per user, drawn toward that accuracy, and holds all labels equally likely. The
detailed form also learns class priors and a hidden level of difficulty per task, with a matrix for
each level. Levels let it see users who go wrong together, whose agreement is worth less than it
seems.

Updates are collapsed: a task is judged by counts that leave its own answers out. So no answer
vouches for itself, and the result for a task with gold is a fair test of the model.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit

from crowdmatch.models.arrays import Floats
from crowdmatch.models.labels.candidates import Candidates
from crowdmatch.models.labels.collapsed import ROW_PULL, Ease, Tasks, Users, expect
from crowdmatch.models.labels.rivals import Collisions
from crowdmatch.models.labels.tally import Counter, Tally
from crowdmatch.models.problem import LabelProblem

# Very large categories take a part of the steps: their users have more answers, and settle sooner.
ANSWERS, STEP_SHARES = (1e6, 5e6), (1.0, 0.4)
TOLERANCE = 1e-3
# What is assumed of a crowd before any evidence, and how many well-known users that is worth.
PRIOR_ACCURACY, PRIOR_USERS = 0.75, 2.0
# However badly others did, a newcomer is taken to know the answer this often.
LEAST_KNOWLEDGE = 0.1
# The answers that it takes to move a user halfway from the crowd.
USER_PULL = 10.0
# How firmly a task starts at the level whose typical share of the vote is nearest its own.
SHARE_SHARPNESS = 10.0


@dataclass(frozen=True)
class Form:
    steps: int
    confusion: bool = False
    class_prior: bool = False
    ease: Ease = (1.0,)
    typical_share: tuple[float, ...] = (1.0,)
    """Per level, the share of the vote that the true label has. It only sets the start."""


SIMPLE = Form(steps=10)
EVEN = Form(steps=10, confusion=True)
DETAILED = Form(
    steps=20,
    confusion=True,
    class_prior=True,
    ease=(1 / math.e, 1.0, math.e),
    typical_share=(0.4, 0.7, 1.0),
)


@dataclass(frozen=True)
class Opinion:
    chance: Floats
    """Per slot, from the crowd's answers alone."""
    push: Floats
    """Per answer, the log odds that it adds to its own label."""


@dataclass(frozen=True)
class CrowdFit(Opinion):
    likelihood: float
    """The log likelihood of each task's answers given the other tasks, summed."""


def fit_crowd(
    problem: LabelProblem,
    candidates: Candidates,
    form: Form,
    start: Floats,
    evidence: Floats,
    threads: int,
) -> CrowdFit:
    """`start` is a first guess at each slot's chance, and `evidence` what experts say of it."""
    levels = len(form.ease)
    counter = Counter(
        problem, candidates, _counted(problem, candidates), threads, levels, form.confusion
    )
    belief = _split_into_levels(candidates, form, start)
    # A prior must not overrule a task's only answer, and says nothing of labels on no menu.
    has_prior = form.class_prior & ~candidates.is_open & (np.diff(problem.starts) > 1)
    guessing = float(np.mean(1 / (candidates.rivals + 1)))
    is_open, rivals, chance = candidates.is_open, candidates.rivals, np.empty(len(start))
    collisions = Collisions(candidates, is_open) if is_open.any() else None
    answered = counter.answered + USER_PULL
    for _ in range(math.ceil(form.steps * np.interp(len(problem.user), ANSWERS, STEP_SHARES))):
        tally = counter.count(belief)
        right = tally.right + USER_PULL * _expected_accuracy(problem, counter, tally, guessing)
        if collisions:  # A task without a menu does not say how many wrong labels there are.
            rivals = np.where(is_open, collisions.rivals(belief), rivals)
        users = Users(
            right, answered, tally.cells, counter.state_totals(tally.cells), counter.n_menus
        )
        tasks = Tasks(
            tally.wins, tally.wins.sum(axis=0), counter.even_wins, has_prior, is_open, rivals,
            evidence,
        )  # fmt: skip
        step = partial(expect, counter.layout, users, tasks, form.ease, belief, chance)
        moved, likelihood = map(sum, zip(*counter.chunks.sweep(step), strict=True))
        if moved <= TOLERANCE * problem.n_tasks:
            break
    accuracy = right / answered
    confusion = counter.confusion(tally, accuracy, levels * ROW_PULL)
    push = counter.push(confusion, accuracy, rivals)
    return CrowdFit(chance, push, likelihood)


def _expected_accuracy(
    problem: LabelProblem, counter: Counter, tally: Tally, guessing: float
) -> Floats | float:
    """What to expect of a user before any answer here: the crowd's mean, moved by the record."""
    # The mean is over users, so that a few who answer a great deal do not speak for newcomers.
    say = 1 / (counter.answered + USER_PULL)
    right = float((say * tally.right).sum()) + PRIOR_USERS * PRIOR_ACCURACY
    mean = right / (float((say * counter.answered).sum()) + PRIOR_USERS)
    mean = max(mean, guessing + LEAST_KNOWLEDGE * (1 - guessing))
    return mean if problem.record is None else np.asarray(expit(logit(mean) + problem.record))


def _counted(problem: LabelProblem, candidates: Candidates) -> Floats:
    """An answer says something about its user only when there is another to hold it against."""
    sizes = np.diff(problem.starts)
    checked = np.repeat((sizes > 1) | candidates.has_expert, sizes).astype(np.float64)
    return checked if problem.freshness is None else checked * problem.freshness


def _split_into_levels(candidates: Candidates, form: Form, chance: Floats) -> Floats:
    if len(form.ease) == 1:
        return chance.copy()
    votes = candidates.votes
    share = (votes + 0.5) / candidates.spread(candidates.totals(votes) + 1)
    nearness = [np.exp(-SHARE_SHARPNESS * (share - typical) ** 2) for typical in form.typical_share]
    scale = chance / sum(nearness)
    return np.column_stack([level * scale for level in nearness]).ravel()
