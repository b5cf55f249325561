"""The labels that each task could have, so that memory grows with the answers.

A task that declares its options has those. Otherwise labels that ever meet in a task form a set,
whose regular labels are a menu: yes/no tasks never get `cat`. A stray label, such as a typo, is a
candidate only where it was given. When there are too many labels for a menu, as with place names,
or just one, the task has the labels given for it and one more candidate, which stands for every
label that nobody named.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdmatch.kinds.categorical.models.problem import LabelProblem
from crowdmatch.models.arrays import Codes, Counts, Floats, Mask
from crowdmatch.models.compiled import kernel
from crowdmatch.models.problem import NO_VALUE
from crowdmatch.models.sums import totals

LARGEST_MENU = 20
# A label is regular if it has this share of its set's answers, or was seconded this often. A
# set's regular labels are its menu if they cover enough of those answers.
REGULAR_SHARE, REGULAR_SECONDS, MENU_COVER = 0.01, 3, 0.8
# In log odds, no label falls so far behind that gold could not revive it.
LEAST_SCORE = -200.0


@dataclass(frozen=True)
class TaskLabels:
    """A candidate is one label of one task. Task j's are `starts[j]:starts[j + 1]`."""

    starts: Counts

    @cached_property
    def sizes(self) -> Counts:
        return np.diff(self.starts)

    def spread(self, per_task: Floats) -> Floats:
        return np.repeat(per_task, self.sizes)

    def totals(self, values: Floats) -> Floats:
        return _reduce(self.starts, values, False)

    def in_task(self, values: Floats) -> Floats:
        """Per candidate, its task's total."""
        return self.spread(self.totals(values))

    def count(self, values: Mask) -> Floats:
        return self.totals(values.astype(np.float64))

    def highest(self, values: Floats) -> Floats:
        return _reduce(self.starts, values, True)

    def leads(self, values: Floats) -> Mask:
        return np.equal(values, self.spread(self.highest(values)))

    def plurality(self, votes: Floats) -> Mask:
        """Per candidate: it alone has the most votes in its task."""
        leads = self.leads(votes) & (votes > 0)
        return np.asarray(leads & (self.spread(self.count(leads)) == 1))

    def normalised(self, values: Floats) -> Floats:
        total = self.in_task(values)
        return np.divide(values, total, out=total)

    def softmax(self, scores: Floats) -> Floats:
        behind = scores - self.spread(self.highest(scores))
        return self.normalised(np.exp(np.maximum(behind, LEAST_SCORE)))


@kernel
def _reduce(starts: Counts, values: Floats, by_maximum: bool) -> Floats:
    """On runs this short, NumPy's `reduceat` takes five times as long."""
    reduced = np.empty(len(starts) - 1)
    for task in range(len(reduced)):
        total = values[starts[task]]
        for item in range(starts[task] + 1, starts[task + 1]):
            total = max(total, values[item]) if by_maximum else total + values[item]
        reduced[task] = total
    return reduced


@dataclass(frozen=True)
class Candidates(TaskLabels):
    label: Codes
    """Per candidate. It is `unnamed` in the one for labels that nobody named."""
    unnamed: int
    chosen: Codes
    """Per answer, its candidate."""
    gold: Codes
    """Per task, a candidate or `NO_VALUE`."""
    review: Codes
    menu: Codes
    """Per task, the number of the set whose menu it has and no more, or `NO_VALUE`."""
    declared: Counts
    """Per task, how many options it declares."""

    @cached_property
    def rivals(self) -> Floats:
        """Per task, the wrong labels that an answer could be, and at least 1."""
        return np.asarray(np.maximum(np.maximum(self.sizes, self.declared) - 1, 1), np.float64)

    @cached_property
    def guessing(self) -> float:
        """The accuracy of a blind guess."""
        return float(np.mean(1 / (self.rivals + 1)))

    def copies(self) -> Floats:
        """Per candidate, the labels that it stands for: more than 1 for the rest of a long list."""
        copies = np.ones(len(self.label))
        copies[self.starts[1:] - 1] += np.maximum(self.declared - self.sizes, 0)
        return copies

    @cached_property
    def is_open(self) -> Mask:
        """Per task: its last candidate stands for the labels that nobody named."""
        return np.equal(self.label[self.starts[1:] - 1], self.unnamed)

    @cached_property
    def expert(self) -> Codes:
        """Per task, the candidate of its gold or review, or `NO_VALUE`."""
        return np.maximum(self.gold, self.review)

    @cached_property
    def has_expert(self) -> Mask:
        return np.not_equal(self.expert, NO_VALUE)

    @cached_property
    def votes(self) -> Floats:
        return np.bincount(self.chosen, minlength=len(self.label)).astype(np.float64)

    def weighted_votes(self, weight: Floats) -> Floats:
        return totals(self.chosen, weight, len(self.label))

    def overruled(self, shares: Floats, review_accuracy: float) -> Floats:
        """A vote's `shares`, except on the tasks that have gold or a review."""
        is_checked = np.repeat(self.has_expert, self.sizes)
        return np.where(is_checked, self.expert_evidence(review_accuracy), shares)

    def expert_evidence(self, review_accuracy: float | None) -> Floats:
        """Per candidate, how likely its task's gold or review is. None leaves the reviews out."""
        evidence = np.ones(len(self.label))
        for chosen, accuracy in ((self.gold, 1.0), (self.review, review_accuracy)):
            known = chosen != NO_VALUE
            if accuracy is not None and known.any():
                wrong = (1 - accuracy) / self.rivals[known]
                evidence[np.repeat(known, self.sizes)] = np.repeat(wrong, self.sizes[known])
                evidence[chosen[known]] = accuracy
        return evidence


def find_candidates(problem: LabelProblem) -> Candidates:
    given = (problem.starts, problem.label, problem.gold, problem.review)
    declared = (problem.option_starts, problem.options)
    set_of, seconded = _label_sets(*given, *declared, problem.n_labels)
    regular = np.flatnonzero(_is_regular(problem, set_of, seconded)).astype(np.int32)
    members = regular[np.argsort(set_of[regular], kind="stable")]
    set_starts = np.searchsorted(set_of[members], np.arange(problem.n_labels + 1))
    starts, label, chosen, gold, review, menu = _list_candidates(
        *given, *declared, set_of, set_starts, members
    )
    n_options = np.diff(problem.option_starts)
    return Candidates(starts, label, problem.n_labels, chosen, gold, review, menu, n_options)


def _is_regular(problem: LabelProblem, set_of: Codes, seconded: Counts) -> Mask:
    """Per label. In a set whose regular labels make no menu, none is a stray."""

    def in_set(per_label: Counts | Mask) -> Floats:
        return totals(set_of, per_label.astype(np.float64), len(set_of))[set_of]

    uses = np.bincount(problem.label, minlength=problem.n_labels)
    regular = (uses >= REGULAR_SHARE * in_set(uses)) | (seconded >= REGULAR_SECONDS)
    regular[problem.options] = True
    is_menu = (in_set(regular) > 1) & (in_set(uses * regular) >= MENU_COVER * in_set(uses))
    return np.asarray(regular | ~is_menu)


@kernel
def _root(parent: Codes, label: int) -> int:
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label


@kernel
def _join(parent: Codes, root: int, label: int) -> int:
    """Put `label` in the set of `root`, and give that set's root. Either may be absent."""
    if label == NO_VALUE:
        return root
    other = _root(parent, label)
    if root != NO_VALUE and other != root:
        parent[max(root, other)] = min(root, other)
        return min(root, other)
    return other


@kernel
def _label_sets(
    starts: Counts,
    label: Codes,
    gold: Codes,
    review: Codes,
    option_starts: Counts,
    options: Codes,
    n_labels: int,
) -> tuple[Codes, Counts]:
    """Per label, the first label of its set, and how often it repeated an answer to its task.

    SciPy's `connected_components` needs every edge at once: 45 bytes for each declared option.
    """
    seconded, latest_task = np.zeros(n_labels, np.int64), np.full(n_labels, -1, np.int32)
    parent = np.empty(n_labels, np.int32)
    for code in range(n_labels):
        parent[code] = code
    for task in range(len(gold)):
        root = _join(parent, NO_VALUE, max(gold[task], review[task]))
        for answer in range(starts[task], starts[task + 1]):
            seconded[label[answer]] += latest_task[label[answer]] == task
            latest_task[label[answer]] = task
            if parent[label[answer]] != root:
                root = _join(parent, root, label[answer])
        for option in range(option_starts[task], option_starts[task + 1]):
            root = _join(parent, root, options[option])
    for code in range(n_labels):
        parent[code] = _root(parent, code)
    return parent, seconded


@kernel
def _list_candidates(
    starts: Counts,
    label: Codes,
    gold: Codes,
    review: Codes,
    option_starts: Counts,
    options: Codes,
    set_of: Codes,
    set_starts: Counts,
    members: Codes,
) -> tuple[Counts, Codes, Codes, Codes, Codes, Codes]:
    n_tasks, unnamed = len(gold), len(set_of)
    room = len(label) + n_tasks * (min(unnamed, LARGEST_MENU) + 2)
    label_starts, labels = np.empty(n_tasks + 1, np.int64), np.empty(room, np.int32)
    chosen = np.empty(len(label), np.int32)
    of_gold, of_review = np.empty(n_tasks, np.int32), np.empty(n_tasks, np.int32)
    menu = np.empty(n_tasks, np.int32)
    latest = np.full(unnamed, NO_VALUE, np.int32)
    end = 0
    for task in range(n_tasks):
        label_starts[task] = first = end
        known = max(gold[task], review[task])
        root = set_of[label[starts[task]] if known == NO_VALUE else known]
        set_size = set_starts[root + 1] - set_starts[root]
        is_menu = 1 < set_size <= LARGEST_MENU
        low, high = option_starts[task], option_starts[task + 1]
        declares, n_options = low < high, high - low
        if n_options > LARGEST_MENU:
            high = low
        elif is_menu and not declares:
            low, high = set_starts[root], set_starts[root + 1]
        for item in range(low, high):
            code = options[item] if declares else members[item]
            labels[end], latest[code] = code, end
            end += 1
        for answer in range(starts[task], starts[task + 1]):
            if latest[label[answer]] < first:
                labels[end], latest[label[answer]] = label[answer], end
                end += 1
            chosen[answer] = latest[label[answer]]
        if known != NO_VALUE and latest[known] < first:
            labels[end], latest[known] = known, end
            end += 1
        if low == high and end - first != n_options:
            labels[end] = unnamed
            end += 1
        menu[task] = root if is_menu and high - low == end - first == set_size else NO_VALUE
        of_gold[task] = NO_VALUE if gold[task] == NO_VALUE else latest[known]
        of_review[task] = NO_VALUE if review[task] == NO_VALUE else latest[known]
    label_starts[n_tasks] = end
    return label_starts, labels[:end], chosen, of_gold, of_review, menu
