"""The default preference: a linear model and boosted trees, both taught by the platform's past.

Preference is the odds of a take against those of tonight's average pair, put on [0, 1]. So 0.5
means "as likely as usual", whether users take one task in two or one in a thousand.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from crowdmatch.models.arrays import Codes, Mask
from crowdmatch.models.preference.dataset import (
    CATEGORY,
    COLUMN,
    Catalogue,
    Columns,
    History,
    Singles,
    Slates,
    Visits,
)
from crowdmatch.models.preference.interface import Cause, Judgement
from crowdmatch.models.preference.linear import Linear, fit_linear
from crowdmatch.models.preference.pair_features import Pairs
from crowdmatch.models.preference.retrieval import Sketcher
from crowdmatch.models.preference.trees import Forest, grow, to_forest

# Trees need this many takes, and as many refusals, to be grown and to get half of the say.
TAKES_FOR_TREES = 500
TAKES_FOR_HALF_THE_SAY = 2000
MOST_SAY_FOR_TREES = 0.9
# In log odds: the user has met this very task, and passed it over, given it up or got it already.
SEEN_BEFORE = -1.5
# In log odds: less than this is not worth naming as a cause.
LEAST_CAUSE = 0.1
USERS_PROBED, TASKS_PROBED = 256, 16
LEAST_MEAN = 1e-6


@dataclass(frozen=True)
class LearntPreference:
    history: History
    catalogue: Catalogue
    tasks: Codes
    of_task: Columns
    """Per slot, tonight's `task_features`."""
    linear: Linear
    forest: Forest | None
    say_of_trees: float
    sketcher: Sketcher
    usual_log_odds: float = 0.0

    @classmethod
    def fit(
        cls,
        history: History,
        catalogue: Catalogue,
        tasks: Codes,
        of_task: Columns,
        examples: Columns,
        taken: Mask,
        seed: int,
    ) -> Self:
        linear, forest, say = fit_linear(examples, taken, history.logs_browsing), None, 0.0
        evidence = int(min(taken.sum(), (~taken).sum()))
        if evidence >= TAKES_FOR_TREES:
            forest = to_forest(*grow({**examples, "linear": linear.terms(examples)}, taken, seed))
            say = min(evidence / (evidence + TAKES_FOR_HALF_THE_SAY), MOST_SAY_FOR_TREES)
        sketcher = Sketcher.of(linear, catalogue, tasks, of_task)
        return cls(history, catalogue, tasks, of_task, linear, forest, say, sketcher)

    def centred_on(self, visits: Visits, slots: Codes, seed: int) -> Self:
        """The same model, where 0.5 is the average over a sample of these users and tasks."""
        if not (len(visits) and len(slots)):
            return self
        rng = np.random.default_rng(seed)
        users = rng.integers(len(visits), size=USERS_PROBED, dtype=np.int32)
        visit = np.arange(USERS_PROBED, dtype=np.int32).repeat(TASKS_PROBED)
        mean = self.judge(visits[users], visit, rng.choice(slots, len(visit))).preference.mean()
        shift = logit(mean.clip(LEAST_MEAN, 1 - LEAST_MEAN))
        return replace(self, usual_log_odds=self.usual_log_odds + float(shift))

    def appeal(self) -> Singles:
        return self.sketcher.appeal

    def judge(self, visits: Visits, visit: Codes, slot: Codes) -> Judgement:
        pairs = Pairs(Slates(visits, visit, self.tasks[slot]), self.history, self.catalogue)
        columns = pairs.features({name: values[slot] for name, values in self.of_task.items()})
        terms = self.linear.terms(columns)
        log_odds = terms + self.linear.level
        if self.forest:
            by_trees = self.forest.log_odds({**columns, "linear": terms})
            log_odds += self.say_of_trees * (by_trees - log_odds)
        log_odds += SEEN_BEFORE * pairs.seen_before()
        preference = expit(log_odds - self.usual_log_odds)
        # Without passes in the logs, nothing says how often a task that is seen gets taken.
        take_chance = expit(log_odds) if self.history.logs_browsing else preference
        refusals = columns.get(f"passed:{CATEGORY}", np.zeros_like(preference))
        return Judgement(preference, take_chance, pairs.in_time, refusals, self._causes(columns))

    def sketch(self, visits: Visits, slot: Codes) -> Singles:
        return self.sketcher.draw(visits, slot, self.history, self.catalogue)

    def by_category(self, visits: Visits) -> Singles:
        example = self.catalogue.category_starts[:-1]
        slates = Slates.crossing(visits, example.astype(np.int32))
        taste = Pairs(slates, self.history, self.catalogue).taste(CATEGORY)
        preference: Singles = expit(self.linear.terms(taste))
        return preference.reshape(len(visits), len(example))

    def _causes(self, columns: Columns) -> NDArray[np.int8]:
        """The largest term of the linear model, among those whose words would be true."""
        term = {name: self.linear.term(name, columns[name]) for name in self.linear.weights}
        claims = [
            (Cause.PAY, term["pay"], columns["pay"] > 0),
            (Cause.SIMILAR_USERS, term["similar_takers"], columns["similar_takers"] > 0),
            (Cause.UPTAKE, term["takes_in_a_day"], columns["takes_in_a_day"] > 1),
        ]
        for name in self.catalogue.traits:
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
