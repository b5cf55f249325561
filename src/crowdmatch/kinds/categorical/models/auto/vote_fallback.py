"""A result that overturns many clear votes needs the experts or a much better fit behind it."""

from dataclasses import replace

import numpy as np

from crowdmatch.kinds.categorical.models.auto.cvb import CrowdModel, LabelPosterior
from crowdmatch.kinds.categorical.models.auto.start import LEAST_VOTE, is_better_on_checks
from crowdmatch.kinds.categorical.models.candidates import Candidates
from crowdmatch.kinds.categorical.models.majority import vote_shares
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Floats, Mask
from crowdmatch.models.problem import NO_VALUE

# A vote is clear when its winner has this share of the answers.
CLEAR_SHARE = 0.66
MANY_SHARE, MANY_TASKS, FEW_FOREIGN = 0.2, 5, 3
MANY_UNANIMOUS = 0.05
# In nats an answer, over the same model held to the vote's labels.
MUCH_BETTER_FIT = 0.02
# A label that nobody gave for a task wins it only with more than this chance.
UNGIVEN_CHANCE = 0.6


def without_foreign_checks(
    problem: LabelProblem, candidates: Candidates
) -> tuple[Candidates, tuple[str, ...]]:
    """Gold or a review in a label that no user ever gives says nothing of who is right."""
    is_foreign = np.bincount(candidates.label, candidates.votes)[candidates.label] == 0
    foreign = candidates.has_expert & is_foreign[candidates.expert] & (np.diff(problem.starts) > 0)
    if not foreign.any():
        return candidates, ()
    gold, review = (np.where(foreign, NO_VALUE, x) for x in (candidates.gold, candidates.review))
    example = problem.label_names[candidates.label[candidates.expert[foreign]].min()]
    warning = (
        f"{foreign.sum():,} of {candidates.has_expert.sum():,} gold or reviewed tasks have a label "
        f"that no user ever gave, such as '{example}'. Check that they are spelt as answers are."
    )
    is_common = foreign.sum() >= max(MANY_SHARE * candidates.has_expert.sum(), FEW_FOREIGN)
    return replace(candidates, gold=gold, review=review), (warning,) if is_common else ()


def favour_given(candidates: Candidates, chance: Floats) -> Floats:
    """Put any other label that nobody gave just behind the best one that somebody did."""
    is_given = candidates.votes > 0
    best_given = candidates.spread(candidates.highest(chance * is_given))
    is_free = is_given | (best_given == 0) | (candidates.label == candidates.unnamed)
    behind = np.minimum(chance, 0.999 * best_given)
    return np.where(is_free | (chance > UNGIVEN_CHANCE), chance, behind)


def check_against_vote(
    candidates: Candidates, posterior: LabelPosterior, model: CrowdModel
) -> tuple[LabelPosterior, tuple[str, ...]]:
    """The result that stands, and what a person should know of it."""
    votes, chance = candidates.votes, posterior.chance
    answers = candidates.in_task(votes)
    clear = (votes > 0) & (votes >= CLEAR_SHARE * answers)
    clear &= ~np.repeat(candidates.has_expert, candidates.sizes)
    lost, winners = ~candidates.leads(chance), np.where(candidates.leads(votes), 1.0, LEAST_VOTE)

    def many_lost(among: Mask, share: float = MANY_SHARE) -> str | None:
        count = (among & lost).sum()
        if count < max(share * among.sum(), MANY_TASKS):
            return None
        return f"{count:,} of the {among.sum():,} unchecked tasks with a clear vote"

    count = many_lost(clear)
    if count and is_better_on_checks(candidates, chance, candidates.normalised(winners)):
        return posterior, (
            f"Gold and reviews overturned the crowd on {count}. "
            "Check that they were entered the right way round.",
        )
    # A lone answer from a user who guesses may go either way.
    clear &= votes > 1
    unanimous = clear & (votes == answers)
    if not (count := many_lost(clear) or many_lost(unanimous, MANY_UNANIMOUS)):
        return posterior, ()
    gain = posterior.likelihood - model.fit(posterior.variant, winners, steps=1).likelihood
    if gain > MUCH_BETTER_FIT * len(candidates.chosen):
        return posterior, ()
    vote = replace(
        posterior, chance=vote_shares(candidates), log_odds=np.ones(len(candidates.chosen))
    )
    return vote, (
        f"The vote stands: the model differed from it on {count}, with too little evidence. "
        "A few dozen gold tasks would show which is right.",
    )
