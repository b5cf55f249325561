"""Two labels are the same or they are not."""

from functools import cached_property

import numpy as np

from crowdmatch.kinds.categorical.models.candidates import Candidates, find_candidates
from crowdmatch.kinds.categorical.models.loss import LabelLoss
from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.kinds.categorical.models.rings.search import find_rings
from crowdmatch.kinds.categorical.models.spam_tests import constant_users, spam_verdict
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.similarity import Ring, Similarity, Verdict
from crowdmatch.models.users.spam_detection import PeerComparison

# The log odds that a vote adds to its label, before anything is known of the users.
VOTE_LOG_ODDS = 1.5


class LabelSimilarity(Similarity[LabelProblem]):
    @cached_property
    def candidates(self) -> Candidates:
        return find_candidates(self.problem)

    @cached_property
    def is_constant(self) -> Mask:
        return constant_users(self.problem, self.candidates)

    @property
    def given(self) -> Codes:
        return self.problem.label

    def shown(self, value: float) -> str:
        return f"'{self.problem.label_names[int(value)]}'"

    def equal_answers(self) -> Codes:
        return self.candidates.chosen

    def rough_credit(self, expert_accuracy: float) -> Floats:
        candidates = self.candidates
        chance = candidates.softmax(VOTE_LOG_ODDS * candidates.votes)
        chance *= candidates.expert_evidence(expert_accuracy)
        return candidates.normalised(chance)[candidates.chosen]

    def peer_agreement(self) -> tuple[Floats, Mask]:
        """With the expert, or else the share of the others who agree."""
        problem, candidates = self.problem, self.candidates
        others = np.diff(problem.starts)[problem.task] - 1
        by_crowd = (candidates.votes[candidates.chosen] - 1) / np.maximum(others, 1)
        by_expert = candidates.chosen == candidates.expert[problem.task]
        has_expert = candidates.has_expert[problem.task]
        return np.where(has_expert, by_expert, by_crowd), has_expert | (others > 0)

    def pair_distances(self) -> tuple[Floats, float]:
        return _unequal_pairs(self.problem.starts, self.problem.label, self.problem.n_labels)

    def disagreement(self) -> Floats:
        """The chance that two labels differ."""
        answers = np.maximum(np.diff(self.problem.starts), 1)
        return np.asarray(2 * self.pair_distances()[0] / answers**2)

    def rings(self, tasks: Counts | None = None) -> list[Ring]:
        tasks = np.arange(self.problem.n_tasks) if tasks is None else tasks
        return find_rings(self.problem, self.candidates, self.is_constant, tasks)

    def spam_verdict(
        self, peers: PeerComparison, answers: Counts, expected: float
    ) -> Verdict | None:
        return spam_verdict(self.problem, peers, answers, expected)

    def loss(self) -> LabelLoss:
        return LabelLoss(self.problem)


@kernel
def _unequal_pairs(starts: Counts, label: Codes, n_labels: int) -> tuple[Floats, float]:
    """Each answer counts the earlier ones that differ from it."""
    within, overall, earlier = np.zeros(len(starts) - 1), 0.0, 0
    here, anywhere = np.zeros(n_labels, np.int64), np.zeros(n_labels, np.int64)
    for task in range(len(starts) - 1):
        first, end = starts[task], starts[task + 1]
        if end - first < 2:
            continue
        for answer in range(first, end):
            within[task] += answer - first - here[label[answer]]
            overall += earlier - anywhere[label[answer]]
            here[label[answer]] += 1
            anywhere[label[answer]] += 1
            earlier += 1
        for answer in range(first, end):
            here[label[answer]] = 0
    return within, overall
