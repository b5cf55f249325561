"""The default preference: a pointwise ranker, fitted to the platform's past choices.

    z = (1 - w) * linear(x) + w * trees(x, linear(x)) + SEEN_BEFORE * [the user has met the task]
    preference = sigmoid(z - z0)

z is the log odds of a take, x the pair's features, and w grows with the training set. z0 belongs
to tonight's average pair, so 0.5 means "as likely as usual", whether users take one task in two or
one in a thousand.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.preference.dataset import CATEGORY, COLUMN, Columns, Singles, TaskFeatures
from crowdmatch.models.preference.habits import Habits
from crowdmatch.models.preference.interface import Cause, PairScores
from crowdmatch.models.preference.linear import Linear, fit_linear
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.models.preference.retrieval import RoughScorer
from crowdmatch.models.preference.trees import BoostedTrees

# Trees need this many takes, and as many refusals, to be grown and to get half of the weight.
TAKES_FOR_TREES = 500
TAKES_FOR_HALF_WEIGHT = 2000
MOST_WEIGHT_OF_TREES = 0.9
# In log odds: the user has met this very task, and passed it over, given it up or got it already.
SEEN_BEFORE = -1.5
# In log odds: less than this is not worth naming as a cause.
LEAST_CAUSE = 0.1
LEAST_MEAN = 1e-6


@dataclass(frozen=True)
class Ranker:
    of_task: Columns
    """Tonight's `task_columns`, for the tasks that can be offered."""
    linear: Linear
    trees: BoostedTrees | None
    weight_of_trees: float
    rough: RoughScorer
    usual_log_odds: float = 0.0

    @classmethod
    def fit(
        cls,
        examples: Columns,
        taken: Mask,
        logs_browsing: bool,
        tasks: TaskFeatures,
        of_task: Columns,
        seed: int,
    ) -> Self:
        linear, trees, weight = fit_linear(examples, taken, logs_browsing), None, 0.0
        evidence = int(min(taken.sum(), (~taken).sum()))
        if evidence >= TAKES_FOR_TREES:
            trees = BoostedTrees.fit({**examples, "linear": linear.terms(examples)}, taken, seed)
            weight = min(evidence / (evidence + TAKES_FOR_HALF_WEIGHT), MOST_WEIGHT_OF_TREES)
        return cls(of_task, linear, trees, weight, RoughScorer.of(linear, tasks, of_task))

    def centred_on(self, pairs: Pairs) -> Self:
        """The same model, where 0.5 is the average over these pairs."""
        shift = logit(self.score(pairs).preference.mean().clip(LEAST_MEAN, 1 - LEAST_MEAN))
        return replace(self, usual_log_odds=self.usual_log_odds + float(shift))

    def popularity(self) -> Singles:
        return self.rough.popularity

    def rough_scores(self, habits: Habits, task: Codes) -> Singles:
        return self.rough.scores(habits, task)

    def score(self, pairs: Pairs) -> PairScores:
        columns = pairs.features({name: of.take(pairs.task) for name, of in self.of_task.items()})
        terms = self.linear.terms(columns)
        log_odds = terms + self.linear.level
        if self.trees:
            by_trees = self.trees.log_odds({**columns, "linear": terms})
            log_odds += self.weight_of_trees * (by_trees - log_odds)
        log_odds += SEEN_BEFORE * pairs.seen_before()
        preference = expit(log_odds - self.usual_log_odds)
        # Without passes in the logs, nothing says how often a task that is seen gets taken.
        take_chance = expit(log_odds) if pairs.habits.interactions.logs_browsing else preference
        refusals = columns.get(f"passed:{CATEGORY}", np.zeros_like(preference))
        causes = self._causes(columns, pairs.habits.tasks)
        return PairScores(preference, take_chance, pairs.in_time, refusals, causes)

    def by_category(self, habits: Habits) -> Singles:
        codes = np.arange(len(habits.tasks.category.share), dtype=np.int32)
        preference: Singles = expit(self.linear.terms(habits.taste_for_all(CATEGORY, codes)))
        return preference.reshape(-1, len(codes))

    def _causes(self, columns: Columns, tasks: TaskFeatures) -> NDArray[np.int8]:
        """The largest term of the linear model, among those whose words would be true."""
        term = {name: self.linear.term(name, columns[name]) for name in self.linear.weights}
        claims = [
            (Cause.PAY, term["pay"], columns["pay"] > 0),
            (Cause.SIMILAR_USERS, term["similar_takers"], columns["similar_takers"] > 0),
            (Cause.UPTAKE, term["takes_in_a_day"], columns["takes_in_a_day"] > 1),
        ]
        for name in tasks.attributes:
            taste = term[f"lift:{name}"] + term.get(f"readiness:{name}", 0)
            taken = columns[f"taken:{name}"] > 0
            if name == CATEGORY:
                claims.append((Cause.CATEGORY, taste, taken))
            elif name.startswith(COLUMN):
                claims.append((Cause.ATTRIBUTE, taste, taken & (columns[f"code:{name}"] > 0)))
        if "distance" in term:
            near = columns["distance"] < self.linear.typical["distance"]
            claims.append((Cause.DISTANCE, term["distance"] + term["detour"], near))
        largest = np.full(len(columns["pay"]), LEAST_CAUSE, np.float32)
        causes = np.zeros(len(largest), np.int8)
        for cause, size, holds in claims:
            wins = holds & (size > largest)
            causes, largest = np.where(wins, np.int8(cause), causes), np.where(wins, size, largest)
        return causes
