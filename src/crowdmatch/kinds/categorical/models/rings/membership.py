"""Who belongs to a ring, by belief propagation in a tree with two hidden labels for each task.

The ring's source says s, which is the truth z with chance alpha. A member says s with chance
FIDELITY, and any other user says z with an accuracy of their own. Each answer is forecast both ways
from the rest of its task, and a user's log odds of being a member are the sum of the log ratios.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel

FIDELITY, STEPS = 0.9, 8
# Likelihood ratios are multiplied up to this size, since a logarithm for each answer is slow.
HUGE = 1e100
# Where accuracies start, and the strength in answers of that prior.
PRIOR_ACCURACY, USER_PRIOR = 0.7, 5.0
# Users who follow a better source than this are simply good.
BEST_SOURCE = 0.85


class Ballots(NamedTuple):
    starts: Counts
    user: Codes
    chosen: Codes
    label_starts: Counts
    prior: Floats
    """Per candidate, how common its label is."""
    rivals: float
    may_join: Mask
    is_left: Mask
    """With `may_join`, per user. The answers of one who is not left are passed over."""


@kernel
def membership(votes: Ballots, tasks: Counts, member: Floats) -> Floats:
    """Per user, the log likelihood ratio over `tasks`. `member` is updated to each one's chance."""
    starts, user, chosen, label_starts, prior, rivals, may_join, is_left = votes
    member *= may_join & is_left
    n_users, alpha, each = len(member), PRIOR_ACCURACY, 1 / rivals
    accuracy, ratio = np.full(n_users, PRIOR_ACCURACY), np.zeros(n_users)
    truth, source = np.empty(len(prior)), np.empty(len(prior))
    for _ in range(STEPS):
        for_truth, for_source = _odds(accuracy, 1 - member, rivals), _odds(FIDELITY, member, rivals)
        over_truth, over_source = 1 / for_truth, 1 / for_source
        right, answered, product = np.zeros(n_users), np.zeros(n_users), np.ones(n_users)
        ratio[:], agreed, copied, other = 0.0, 0.0, 0.0, (1 - alpha) / rivals
        for task in tasks:
            first, last = label_starts[task], label_starts[task + 1]
            for item in range(first, last):
                truth[item], source[item] = prior[item], 1.0
            present = 0.0
            for answer in range(starts[task], starts[task + 1]):
                who, item = user[answer], chosen[answer]
                if is_left[who]:
                    truth[item] = min(truth[item] * for_truth[who], HUGE)
                    source[item] = min(source[item] * for_source[who], HUGE)
                    present = max(present, member[who])
            truths, sources, both = 0.0, 0.0, 0.0
            for item in range(first, last):
                truths, sources = truths + truth[item], sources + source[item]
                both += truth[item] * source[item]
            agreed += present * alpha * both / (other * (truths * sources - both) + alpha * both)
            copied += present
            for answer in range(starts[task], starts[task + 1]):
                who, item = user[answer], chosen[answer]
                if not is_left[who]:
                    continue
                z, s = truth[item] * over_truth[who], source[item] * over_source[who]
                not_z, not_s = truths - truth[item], sources - source[item]
                rest = max(both - truth[item] * source[item], 0.0)
                neither = other * max(not_z * not_s - rest, 0.0) + alpha * rest
                total = alpha * z * s + other * (z * not_s + not_z * s) + neither
                # These two are chances times `total`, which cancels.
                is_true = z * (alpha * s + other * not_s)
                is_copy = s * (alpha * z + other * not_z)
                hit = accuracy[who] * is_true
                over_alone = 1 / (hit + (1 - accuracy[who]) * (total - is_true) * each)
                copying = FIDELITY * is_copy + (1 - FIDELITY) * (total - is_copy) * each
                product[who] *= copying * over_alone
                if not 1 / HUGE < product[who] < HUGE:
                    ratio[who], product[who] = ratio[who] + math.log(product[who]), 1.0
                right[who] += hit * over_alone
                answered[who] += 1
        ratio += np.log(product)
        alpha = min((agreed + PRIOR_ACCURACY) / (copied + 1), BEST_SOURCE)
        accuracy = (right + USER_PRIOR * PRIOR_ACCURACY) / (answered + USER_PRIOR)
        share = (member[answered > 0].sum() + 1) / ((answered > 0).sum() + 2)
        member[:] = (may_join & is_left) / (1 + (1 - share) / share * np.exp(-ratio))
    return ratio


@kernel
def _odds(accuracy: Floats | float, part: Floats, rivals: float) -> Floats:
    """The factor that an answer puts on its own label, from a user who takes `part` or guesses."""
    guess = (1 - part) / (rivals + 1)
    return np.asarray((part * accuracy + guess) / (part * (1 - accuracy) / rivals + guess))
