"""URP, CRH and the factorisation, against plain versions of their formulas."""

from math import log
from statistics import pstdev

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.models.users.factorisation import factorise
from crowdmatch.settings import Settings
from support.made_up_users import (
    answer_rows,
    by_task,
    expert_rows,
    label_truths,
    labellers,
    profile,
    sensors,
    spread_truths,
)

NUMBERS, LABELS = spread_truths(40), label_truths(60, classes=3)
CROWDS = {
    "numbers": (sensors(NUMBERS, [1, 1.2, 1.5, 2, 2, 2, 3]), NUMBERS),
    "labels": (labellers(LABELS, [0.8, 0.75, 0.7, 0.65, 0.6, 0.5, 0.4]), LABELS),
}


def loss(given, true):
    return float(given != true) if isinstance(given, str) else (given - true) ** 2


def combine(votes):
    """The weighted mean or vote of pairs of value and weight."""
    if isinstance(votes[0][0], str):
        labels = sorted({label for label, _ in votes})
        return max(labels, key=lambda label: sum(w for value, w in votes if value == label))
    return sum(value * w for value, w in votes) / sum(w for _, w in votes)


def printed_loop(given, gold=(), alpha=1.0, spread=None):
    """Each user's w and each task's truth. Gold is for the first tasks, and `spread` per task."""
    n_tasks = len(next(iter(given.values())))
    spread = spread or [1] * n_tasks

    def losses(truths, tasks):
        return {
            user: sum(loss(x[j], truths[j]) / spread[j] ** 2 for j in tasks if x[j] is not None)
            for user, x in given.items()
        }

    epsilon, w = losses(gold, range(len(gold))), dict.fromkeys(given, log(len(given)))
    tested = [user for user in given if any(x is not None for x in given[user][: len(gold)])]
    for user in tested:
        w[user] = log(len(given) * sum(epsilon.values()) / (len(tested) * epsilon[user]))
    for _ in range(100):
        truths = [
            combine([(x, w[user]) for user, x in zip(given, task, strict=True) if x is not None])
            for task in zip(*given.values(), strict=True)
        ]
        truths[: len(gold)] = gold
        without_gold = losses(truths, range(len(gold), n_tasks))
        total = {user: without_gold[user] + alpha * epsilon[user] for user in given}
        w = {user: log(sum(total.values()) / total[user]) for user in given}
    return w, truths


def results(result):
    truths = by_task(result)
    return [label or number for label, number in truths.select("label", "estimate").rows()]


@pytest.mark.parametrize("kind", CROWDS)
@pytest.mark.parametrize(
    ("variant", "alpha"), [("BA", 1), ("E1", 1), ("E2", 0), ("E2", 1), ("E2", 4)]
)
def test_urp_follows_the_printed_steps(kind, variant, alpha):
    crowd, truth = CROWDS[kind]
    (quitter, values), *_ = crowd.items()
    given, gold = {**crowd, quitter: [None] * 20 + list(values[20:])}, list(truth[:20])
    skips = pl.DataFrame({"task_id": ["0", "1", "2"], "user_id": quitter, "event": "skip"})
    result = crowdmatch.infer(
        answer_rows(given),
        gold=expert_rows(gold),
        events=skips,
        method="urp",
        urp_variant=variant,
        urp_alpha=alpha,
    )

    w, truths = printed_loop(given, gold if variant == "E2" else (), alpha)
    finished = len(truth) - 20
    if variant != "BA":
        w[quitter] /= 1 - log(finished / (finished + 3))
    q = [w[user] / log(len(given)) for user in given]
    assert result.reliability["expertise"].to_list() == pytest.approx(q, abs=1e-5)
    assert results(result) == pytest.approx([*gold, *truths[20:]], abs=1e-5)


@pytest.mark.parametrize(
    "given", [{"a": ["x", "y"]}, {"a": [0.1, 0.7], "b": [0.1, 0.7], "c": [0.1, 0.7]}]
)
def test_urp_gives_1_where_the_printed_q_is_undefined(given):
    found = crowdmatch.infer(answer_rows(given), method="urp").reliability["expertise"]
    assert found.to_list() == pytest.approx([1] * len(given))


def test_a_loss_of_zero_has_the_highest_finite_weight():
    result = crowdmatch.infer(answer_rows(labellers(LABELS, [1, 0.8, 0.7, 0.7])), method="urp")
    assert profile(result, "u1")["expertise"] < profile(result, "u0")["expertise"] < 12


def crh_on_both_kinds(unit=1):
    (numbers, _), (labels, _) = CROWDS.values()
    # The best sensor is the worst labeller, so the categories pull the weights apart.
    pairs = zip(numbers, reversed(labels.values()), strict=True)
    given = {user: [*(unit * numbers[user]), *more] for user, more in pairs}
    tasks = pl.DataFrame({"task_id": range(100), "category": ["heat"] * 40 + ["sky"] * 60})
    return given, crowdmatch.infer(answer_rows(given), tasks, method="crh")


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_under_crh_a_change_of_unit_changes_no_label_or_weight(unit):
    (_, before), (_, after) = crh_on_both_kinds(), crh_on_both_kinds(unit)
    assert after.truths["label"].equals(before.truths["label"])
    assert after.reliability["expertise"].to_numpy() == pytest.approx(
        before.reliability["expertise"].to_numpy()
    )


def test_crh_has_one_weight_a_user_over_all_categories():
    given, result = crh_on_both_kinds()
    spread = [pstdev(values[task] for values in given.values()) for task in range(40)]
    w, truths = printed_loop(given, spread=spread + [1] * 60)
    assert result.reliability["expertise"].to_numpy() == pytest.approx(
        np.repeat([*w.values()], 2), abs=1e-5
    )
    assert results(result) == pytest.approx(truths, abs=1e-5)


@pytest.mark.parametrize(("factors", "penalties"), [(3, (5, 5)), (1, (2, 8)), (10, (9, 1))])
def test_the_factorisation_minimises_its_objective(factors, penalties):
    """With every cell seen, the minimum keeps the top singular values, less sqrt(l1 * l2)."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 8)) + rng.normal(0, 0.1, (60, 8))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = np.maximum(values - np.sqrt(np.prod(penalties)), 0) * (np.arange(8) < factors)
    settings = Settings(
        urp_factors=factors, urp_user_penalty=penalties[0], urp_category_penalty=penalties[1]
    )
    fitted, converged = factorise(matrix, settings)
    assert converged
    assert fitted == pytest.approx(left * kept @ right, abs=1e-3)


def test_urp_imputes_with_the_factorisation():
    given = sensors(spread_truths(60), np.linspace(0.5, 4, 40))
    given["s0"], given["s39"] = given["s0"][:40], given["s39"][:40]
    tasks = pl.DataFrame({"task_id": range(60), "category": np.repeat(["a", "b", "c"], 20)})
    result = crowdmatch.infer(answer_rows(given), tasks, method="urp")
    precise, noisy = profile(result, "s0", "c"), profile(result, "s39", "c")
    assert precise["imputed"]
    # The penalty pulls every imputed value toward 0.
    assert 0 < noisy["expertise"] < precise["expertise"] < profile(result, "s0", "a")["expertise"]
    assert precise["reliability"] == pytest.approx(
        precise["expertise"] / (1 + precise["expertise"])
    )
    eased = crowdmatch.infer(answer_rows(given), tasks, method="urp", urp_user_penalty=0.1)
    assert profile(eased, "s0", "c")["expertise"] > precise["expertise"]


def test_under_urp_new_users_and_new_categories_start_in_the_middle():
    answers = answer_rows(CROWDS["labels"][0])
    tasks = pl.DataFrame({"task_id": range(80), "category": ["old"] * 70 + ["fresh"] * 10})
    given = {
        "users": pl.DataFrame({"user_id": ["new"]}),
        "events": pl.DataFrame({"task_id": range(10), "user_id": "quitter", "event": "skip"}),
        "method": "urp",
    }
    result = crowdmatch.infer(answers, tasks, **given)
    for user, category in [("new", "old"), ("new", "fresh"), ("u0", "fresh")]:
        assert profile(result, user, category)["reliability"] == 0.5
    assert profile(result, "quitter", "old")["reliability"] < 0.2

    offers = crowdmatch.recommend(tasks, answers=answers, score="constrained", **given)
    assert set(offers.filter(user_id="new")["category"]) == {"old", "fresh"}
    assert offers.filter(user_id="quitter").is_empty()
