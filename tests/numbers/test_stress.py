"""`auto` on crowds drawn at random. `benchmarks/number_stress.py` draws thousands more."""

import numpy as np
import pytest

import crowdmatch
from benchmarks.crowds.numbers import SCALES, TRAITS, draw_number_crowd
from support.made_up_users import by_task, expert_rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CROWDS = [draw_number_crowd(seed) for seed in range(100, 160)]


def test_the_sample_has_every_scale_and_trait():
    assert {crowd.scale for crowd in CROWDS} == set(SCALES)
    assert set().union(*(crowd.traits for crowd in CROWDS)) == set(TRAITS)


@pytest.mark.parametrize("gold", [0, 20])
def test_never_far_below_both_the_mean_and_the_median(gold):
    over_better, over_worse, coverage = [], [], []
    for crowd in (crowd for crowd in CROWDS if len(crowd.truth) > 2 * gold):
        result = crowdmatch.infer(
            crowd.answers, gold=expert_rows(crowd.truth[:gold]), kinds={"*": "numeric"}
        )
        estimate, low, high = by_task(result).select("estimate", "low", "high").to_numpy().T
        scored = slice(gold, None)
        error = crowd.error(estimate, scored)
        plain = [crowd.error(baseline, scored) for baseline in crowd.mean_and_median()]
        over_better.append(error / min(plain))
        over_worse.append(error / max(plain))
        coverage.append(((low <= crowd.truth) & (crowd.truth <= high))[scored].mean())
    assert max(over_worse) < 1.25
    assert np.exp(np.log(over_better).mean()) < (0.8 if gold else 0.95)
    assert 0.85 < np.mean(coverage) < 0.97
