"""The default method for numbers: outliers, scales, biases, exact answers and experts."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import crowdmatch
from crowdmatch.kinds.numeric.models import regression, student_t
from support.made_up_users import (
    answer_rows,
    by_task,
    estimates,
    infer_numbers,
    profile,
    sensors,
    spread_truths,
)
from support.public_data import public_data

TRUTH = spread_truths(300)


def mean_error(result, truth=TRUTH):
    return np.abs(estimates(result) - truth).mean()


@pytest.mark.parametrize(
    "values", [[64.8, 65.1, 65.0, 650], [65, 65.1, 650], [65, 65, 650], [64.8, 65.1, 65, -1e18]]
)
def test_a_typo_is_ignored(values):
    result = infer_numbers({f"u{user}": [value] for user, value in enumerate(values)})
    assert estimates(result) == pytest.approx([65], abs=0.5)


@pytest.mark.parametrize(("small", "large"), [(40, 40), (60, 3), (3, 60)])
def test_small_tasks_are_as_accurate_as_large_ones(small, large):
    truth = np.repeat([10, 1e6], [small, large]) * spread_truths(small + large) / 65
    given = {user: truth * part for user, part in sensors(truth / truth, [0.02] * 5).items()}
    given["s0"][::4] *= 10
    truths = by_task(infer_numbers(given))
    error = np.abs(truths["estimate"].to_numpy() / truth - 1)
    width = ((truths["high"] - truths["low"]) / truth).to_numpy()
    assert max(error[:small].mean(), error[small:].mean()) < 0.02
    assert max(np.median(width[:small]), np.median(width[small:])) < 1


def test_small_counts_that_all_agree_on_are_not_moved_by_large_ones():
    truth = np.concatenate([np.arange(25) % 5 + 8, 1e6 * spread_truths(100) / 65]).round()
    parts = sensors(truth / truth, 0.005, bias=[-0.01, 0, 0, 0.005, 0.02])
    given = {user: list((truth * part).round()) for user, part in parts.items()}
    given["s0"][:25] = [None] * 25
    assert estimates(infer_numbers(given)) == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize("noise", [0, 0.2, 1])
@pytest.mark.parametrize("others", [2, 5])
def test_a_sensor_that_reads_high_is_corrected(noise, others):
    given = sensors(TRUTH[:60], noise, bias=[5] + [0] * others)
    given["s0"] = [*given["s0"], 75]
    result = infer_numbers(given)
    assert profile(result, "s0")["bias"] == pytest.approx(5, abs=0.7)
    assert estimates(result)[-1] == pytest.approx(70, abs=0.7)


def test_recovers_each_users_bias_and_noise():
    noise, bias = np.linspace(0.5, 3, 8), np.array([0, 1, -1, 0, 2, -2, 0, 0])
    users = infer_numbers(sensors(TRUTH, noise, bias)).reliability
    assert users["bias"].to_numpy() == pytest.approx(bias, abs=0.4)
    unbiased = bias == 0
    expected = noise[unbiased] * np.sqrt(2 / np.pi)
    assert users["error"].to_numpy()[unbiased] == pytest.approx(expected, rel=0.2, abs=0.15)


def test_precise_users_count_for_more():
    given = sensors(TRUTH, [0.5, 0.5, 3, 3, 3, 3])
    assert mean_error(infer_numbers(given)) < 0.6 * mean_error(
        infer_numbers(given, method="median")
    )


@pytest.mark.parametrize("table", ["gold", "reviews"])
def test_experts_reveal_the_crowds_offset_and_slope(table):
    given = sensors(0.8 * TRUTH + 5, [1] * 5)
    result = infer_numbers(given, **{table: TRUTH[:30]})
    truths = by_task(result)[30:]
    assert mean_error(infer_numbers(given)) > 5
    assert mean_error(result) < 0.6
    assert 0.8 < pl.Series(TRUTH[30:]).is_between(truths["low"], truths["high"]).mean() < 0.99


@pytest.mark.parametrize("gold", [[TRUTH[0] + 8], [TRUTH[0] * 10], TRUTH[:3]])
def test_a_little_gold_does_not_spoil_a_good_crowd(gold):
    given = sensors(TRUTH, [1] * 5)
    moved = estimates(infer_numbers(given, gold)) - estimates(infer_numbers(given))
    assert np.abs(moved[3:]).mean() < 0.1


def test_a_wrong_review_spoils_no_other_task_and_stays_in_doubt():
    given = sensors(TRUTH, [1] * 5)
    truths = by_task(infer_numbers(given, reviews=[TRUTH[0] * 10, *TRUTH[1:20]]))
    assert np.abs(truths["estimate"].to_numpy() - TRUTH)[20:].mean() < 0.45
    assert not truths["settled"][0]
    assert truths["low"][0] < TRUTH[0] < truths["high"][0]


def test_a_large_crowd_overrules_a_weak_expert():
    given = sensors(TRUTH[:20], [1] * 10)
    result = infer_numbers(given, reviews=[TRUTH[0] * 10], expert_accuracy=0.7)
    assert estimates(result)[0] == pytest.approx(TRUTH[0], abs=1)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_who_passes_gold_wins_against_two_who_fail_it(noise):
    truth = TRUTH[:11].round()
    wrong = truth + np.random.default_rng(0).choice([-25, -15, 15, 25], 11)
    given = {"a": sensors(truth, [noise])["s0"], **sensors(wrong, [noise] * 2, seed=1)}
    assert estimates(infer_numbers(given, truth[:10]))[10] == pytest.approx(truth[10], abs=2)


def test_exact_answers_come_out_exactly():
    rng = np.random.default_rng(0)
    truth = rng.integers(-999, 999, 200)
    slips = {user: rng.integers(1, 50, 200) * (rng.random(200) < 0.25) for user in "abcde"}
    result = infer_numbers({user: truth + slip for user, slip in slips.items()})
    agreed = sum(slip == 0 for slip in slips.values()) >= 3
    assert (estimates(result) == truth)[agreed].all()


def test_rounded_ratings_are_averaged_and_stay_on_their_scale():
    truth = np.random.default_rng(0).uniform(0, 5, 300)
    given = sensors(truth, 0.5, bias=[-0.5, 0, 0, 0, 0.5])
    given = {user: values.round().clip(1, 5) for user, values in given.items()}
    given["s4"] = [*given["s4"], 1]
    found = estimates(infer_numbers(given))
    assert found[-1] == 1
    assert np.mean(found % 1 > 0) > 0.7


def test_gold_on_the_steps_of_a_scale_puts_the_estimates_there():
    truth = np.random.default_rng(0).integers(1, 6, 200)
    given = {
        user: values.round().clip(1, 5)
        for user, values in sensors(truth, [0.8] * 7, seed=1).items()
    }
    assert np.mean(estimates(infer_numbers(given, truth[:20])) == truth) > 0.8


def test_users_at_odds_put_a_task_first_in_the_queue():
    given = {user: list(values) for user, values in sensors(TRUTH[:50], [1] * 4).items()}
    given["s0"].append(40)
    given["s1"].append(80)
    result = infer_numbers(given)
    assert result.review_queue["task_id"][0] == "50"
    assert not by_task(result)["settled"][50]


def test_a_recalibrated_sensor_is_believed_once_old_evidence_fades():
    given = sensors(TRUTH, [0.3] * 4)
    given["s0"][:250] += 5
    day = pl.col("task_id").cast(pl.Int64) * timedelta(days=1)
    answers = answer_rows(given).with_columns(time=datetime(2020, 1, 1) + day)
    assert profile(crowdmatch.infer(answers), "s0")["bias"] > 4
    assert abs(profile(crowdmatch.infer(answers, half_life_days=7), "s0")["bias"]) < 0.3


@pytest.mark.parametrize("value", ["nan", "inf", "about 60"])
def test_what_is_no_number_is_rejected(value):
    given = {user: list(values) for user, values in sensors(TRUTH[:20], [1] * 3).items()}
    given["s0"][0] = value
    result = crowdmatch.infer(answer_rows(given))
    assert result.rejects.height == 1
    assert result.truths["kind"].unique().to_list() == ["numeric"]


def test_learning_each_users_bias_helps_on_real_ratings():
    folder = public_data("numbers/movie_reviews")
    answers, tasks, truth = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("answers", "tasks", "truth")
    )

    def error(method):
        found = crowdmatch.infer(answers, tasks, method=method).truths.join(truth, on="task_id")
        return (found["estimate"] - found["value"].cast(pl.Float64)).abs().mean()

    assert error("auto") < 0.8 * min(error("mean"), error("median"))


def answer_range(given):
    values = np.array(list(given.values()), float)
    return np.nanmin(values, axis=0), np.nanmax(values, axis=0)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("habits", [(7, 3, 5), (10, 1, 10)])
def test_habitual_scores_count_little(habits, noise):
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 11, 300)
    given = {
        user: np.where(rng.random(300) < 0.4, habit, values.round().clip(1, 10))
        for habit, (user, values) in zip(
            habits, sensors(truth, [noise] * 3, seed=1).items(), strict=True
        )
    }
    result = infer_numbers(given)
    lowest, highest = answer_range(given)
    assert mean_error(result, truth) < 0.9 * mean_error(
        infer_numbers(given, method="median"), truth
    )
    assert estimates(result) == pytest.approx(estimates(result).clip(lowest, highest), abs=0)
    assert by_task(result).select(pl.col("low").min(), pl.col("high").max()).row(0) == (1, 10)


def test_biases_do_not_carry_an_estimate_past_all_its_answers():
    given = sensors(TRUTH[:60], 0.5, bias=[0, 0, 0, 3, 3])
    given["s3"], given["s4"] = [*given["s3"], 70], [*given["s4"], 70]
    assert estimates(infer_numbers(given))[-1] == 70


def test_raters_who_each_keep_to_one_score_do_not_collapse_the_scale():
    given = {
        "u0": [2, None, 2, 5, None, None, 2, None, 2, 2, None, None, 2, None],
        "u1": [None, 5, 5, 5, 5, 3, 5, 5, 5, None, 5, 5, 5, 2],
        "u2": [1, 1, None, None, 1, 1, None, 1, None, 1, 1, 1, None, 1],
    }
    found = estimates(infer_numbers(given))
    assert found == pytest.approx(found.clip(*answer_range(given)), abs=0)
    assert found[3] == 5


@pytest.mark.parametrize("constant", [0, 50])
@pytest.mark.parametrize("honest", [1, 10])
def test_a_constant_spammer_beside_one_honest_answer_is_ignored(constant, honest):
    given = {
        user: [value if task % honest == place else None for task, value in enumerate(values)]
        for place, (user, values) in enumerate(sensors(TRUTH, [1] * honest).items())
    }
    assert mean_error(infer_numbers({**given, "spammer": [constant] * 300})) < 0.9


def test_a_precise_user_is_no_spammer_where_most_truths_are_zero():
    rng = np.random.default_rng(0)
    rain = rng.exponential(10, 500) * (rng.random(500) < 0.1)
    given = {user: v.clip(0).round(1) for user, v in sensors(rain, [0, 1, 1, 1]).items()}
    weight = infer_numbers(given).contributions.group_by("user_id").agg(pl.col("weight").mean())
    assert weight.sort("weight")["user_id"][-1] == "s0"


def test_of_two_answers_the_plausible_one_wins():
    given = {user: list(values) for user, values in sensors(TRUTH, [0.5, 2, 2]).items()}
    given["s0"].append(6500)
    given["s1"].append(65)
    assert estimates(infer_numbers(given))[-1] == pytest.approx(65, abs=1)


def guesses(truth, factor):
    """Forty people, whose guesses are log-normal around `factor` times the truth."""
    logs = sensors(np.log(factor * truth), [0.7] * 40)
    return {user: np.exp(values) for user, values in logs.items()}


def test_intervals_allow_for_an_error_that_the_crowd_shares():
    truth = np.geomspace(10, 1e5, 50)
    truths = by_task(infer_numbers(guesses(truth, 0.6)))
    assert pl.Series(truth).is_between(truths["low"], truths["high"]).mean() > 0.8
    assert (truths["high"] / truths["low"]).is_between(1, 12).all()


def test_equal_answers_come_back_exactly_from_logarithms():
    given = guesses(np.geomspace(10, 1e5, 50), 1)
    given["new"], given["newer"] = [*[None] * 50, 500], [*[None] * 50, 500]
    assert estimates(infer_numbers(given))[-1] == 500


def test_four_gold_tasks_reveal_a_shared_factor():
    truth = np.random.default_rng(0).lognormal(6, 1.5, 50)
    result = infer_numbers(guesses(truth, 0.5), truth[:4])
    assert np.abs(estimates(result) / truth - 1).mean() < 0.16


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (0.001, 0), (1.8, 32), (-1, 100)])
def test_gold_in_another_unit_is_followed_with_a_warning(factor, shift):
    given, truth = sensors(TRUTH, [1] * 5), TRUTH * factor + shift
    result = infer_numbers(given, truth[:10])
    assert mean_error(result, truth) < 0.6 * abs(factor)
    assert (by_task(result)["high"] - by_task(result)["low"]).median() < 4 * abs(factor)
    (warning,) = result.warnings
    assert "overturned" in warning


@pytest.mark.parametrize("gold", [2, 3, 5])
def test_one_wrong_value_among_little_gold_moves_little(gold):
    given, values = sensors(TRUTH, [1] * 5), [TRUTH[0] * 10, *TRUTH[1:gold]]
    result = infer_numbers(given, values)
    assert np.abs(estimates(result) - TRUTH)[gold:].mean() < 0.6
    assert not result.warnings


@pytest.mark.parametrize("solver", [student_t, regression])
def test_a_solver_that_stops_at_its_cap_says_so(solver, monkeypatch):
    given = sensors(0.8 * TRUTH, [0.5, 1, 2, 3])
    assert infer_numbers(given, TRUTH[:20]).quality["converged"].item()
    monkeypatch.setattr(solver, "MOST_ROUNDS", 2)
    assert not infer_numbers(given, TRUTH[:20]).quality["converged"].item()


@pytest.mark.parametrize("others", [0, 2])
def test_gold_that_is_nearly_all_zero_does_not_flatten_the_rest(others):
    truth = np.concatenate([np.zeros(30 - others), TRUTH[:others], np.zeros(200), TRUTH[:40]])
    given = {user: v.clip(0).round(1) for user, v in sensors(truth, [1] * 4).items()}
    assert np.abs(estimates(infer_numbers(given, truth[:30])) - truth)[-40:].mean() < 1


def test_agreement_on_a_coarse_grid_does_not_close_the_interval():
    truth = np.random.default_rng(0).uniform(1, 9, 300)
    given = {user: values.round() for user, values in sensors(truth, [0.2] * 5).items()}
    truths = by_task(infer_numbers(given))
    assert pl.Series(truth).is_between(truths["low"], truths["high"]).mean() > 0.8


def test_one_task_with_80_000_distinct_answers():
    values = np.random.default_rng(0).normal(65, 5, 80_000)
    answers = pl.DataFrame({"task_id": "t", "user_id": np.arange(80_000), "value": values})
    assert crowdmatch.infer(answers).truths["estimate"][0] == pytest.approx(65, abs=0.1)


def test_a_few_gold_tasks_do_not_spoil_an_unbiased_crowd():
    rng = np.random.default_rng(0)
    truth, task = rng.uniform(30, 100, 2000), np.arange(2000).repeat(10)
    value = rng.normal(truth[task], 2)
    user = rng.random((2000, 100)).argsort(axis=1)[:, :10].ravel()
    answers = pl.DataFrame({"task_id": task, "user_id": user, "value": value})
    tasks = pl.DataFrame({"task_id": range(2000), "category": np.arange(2000) % 40, "true": truth})
    gold = tasks.select("task_id", value="true").head(3 * 40)
    errors = []
    for known in (None, gold):
        truths = crowdmatch.infer(answers, tasks.drop("true"), known).truths
        errors.append(truths["estimate"] - truth[truths["task_id"].cast(pl.Int64)])
    assert errors[1].std() < 1.05 * errors[0].std()
