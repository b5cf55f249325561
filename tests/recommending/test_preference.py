"""What preference learns, from a handful of rows and from a simulated platform."""

import numpy as np
import polars as pl
import pytest

from crowdmatch.models.preference.trees import BoostedTrees
from crowdmatch.simulator.attention import appeal
from support.offers import (
    HOME,
    day,
    event,
    list_of,
    north,
    past_task,
    people,
    recommend,
    simulated,
    skills,
    task,
)

ALONE = {"gamma": 1, "spread": False}
both_models = pytest.mark.parametrize("preference", ["auto", "hybrid"])


def history(user_id, category, name, count, **columns):
    """Closed tasks, and one event by the user on each."""
    ids = [f"{user_id} {category} {name} {number} {columns}" for number in range(count)]
    return [past_task(i, category, **columns) for i in ids], [event(user_id, i, name) for i in ids]


def ranked(open_tasks, *histories, **arguments):
    tasks = open_tasks + [row for past, _ in histories for row in past]
    return recommend(
        tasks, [row for _, events in histories for row in events], **ALONE, **arguments
    )


@both_models
def test_a_task_opened_an_hour_ago_is_ranked_from_its_attributes(preference):
    fresh = [task(name, name, opens_at=day(-1 / 24)) for name in ("noise", "price")]
    pasts = history("a", "noise", "complete", 8), history("b", "price", "complete", 8)
    offers = ranked(fresh, *pasts, preference=preference)
    assert (list_of(offers, "a"), list_of(offers, "b")) == (["noise", "price"], ["price", "noise"])


def test_passing_over_is_evidence_and_never_seeing_is_not():
    tasks = [task(name, name) for name in ("passed", "taken", "unseen")]
    pasts = history("a", "taken", "complete", 6), history("a", "passed", "browse", 6)
    assert list_of(ranked(tasks, *pasts), "a") == ["taken", "unseen", "passed"]


def test_taking_most_of_a_few_beats_taking_a_few_of_many():
    pasts = [
        history("a", "pushed", "complete", 10),
        history("a", "pushed", "browse", 60),
        history("a", "rare", "complete", 5),
    ]
    offers = ranked([task("pushed", "pushed"), task("rare", "rare")], *pasts)
    assert list_of(offers, "a") == ["rare", "pushed"]


def test_a_task_that_was_passed_over_falls_behind_its_twin():
    events = [event("a", "t1", "browse", -0.5), event("b", "t2", "browse", -0.5)]
    offers = recommend([task("t1"), task("t2")], events, **ALONE)
    assert (list_of(offers, "a"), list_of(offers, "b")) == (["t2", "t1"], ["t1", "t2"])


def test_on_a_first_night_near_and_well_paid_tasks_come_first():
    by_km = [task(f"{km} km", **north(km)) for km in (20, 1, 5)]
    by_pay = [task(f"pays {pay}", payment=pay) for pay in (0, 9, 1)]
    users = people("a", **HOME)
    assert list_of(recommend(by_km, users=users, **ALONE), "a") == ["1 km", "5 km", "20 km"]
    assert list_of(recommend(by_pay, users=users, **ALONE), "a") == ["pays 9", "pays 1", "pays 0"]


def test_an_extra_column_is_an_attribute():
    tasks = [task(language, language=language) for language in ("de", "fr")]
    pasts = [history(u, "noise", "complete", 5, language=x) for u, x in (("a", "fr"), ("b", "de"))]
    offers = ranked(tasks, *pasts)
    assert (list_of(offers, "a"), list_of(offers, "b")) == (["fr", "de"], ["de", "fr"])
    assert offers.filter(rank=1)["reason"].to_list() == ["Similar to tasks that you have taken"] * 2


def test_similar_users_lead_the_way():
    tasks = [task("x"), task("y")] + [past_task(f"{side}{n}") for side in "xy" for n in range(4)]
    events = [
        event(f"{role} of {side}", f"{side}{n}")
        for side in "xy"
        for role in ("leader", "follower")
        for n in range(4)
    ] + [event(f"leader of {side}", side, when=-0.5) for side in "xy"]
    offers = recommend(tasks, events, **ALONE)
    assert list_of(offers, "follower of x") == ["x", "y"]
    assert list_of(offers, "follower of y") == ["y", "x"]


def test_a_task_that_closes_at_noon_suits_a_morning_user():
    tasks = [task("until noon", closes_at=day(0.5)), task("all day")]
    tasks += [past_task(f"old{n}") for n in range(6)]
    events = [
        event(user, f"old{n}", when=-3 - n + hour / 24)
        for user, hour in (("lark", 7), ("owl", 21))
        for n in range(6)
    ]
    offers = recommend(tasks, events, **ALONE).filter(task_id="until noon")
    lark, owl = offers.sort("user_id")["preference"]
    assert lark > owl + 0.03


def test_logs_without_times_are_learnt_from():
    (noise, by_a), (price, by_b) = (history(u, c, "complete", 6) for u, c in ("an", "bp"))
    tasks = pl.DataFrame([*noise, *price, task("n", "n"), task("p", "p")])
    events = pl.DataFrame(by_a + by_b).drop("time")
    offers = recommend(tasks.drop("opens_at", "closes_at"), events, **ALONE, top=1)
    assert offers["user_id", "task_id"].rows() == [("a", "n"), ("b", "p")]


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, lambda p, q: 0.4 * p + 0.6 * q),
        ({"gamma": 0.9}, lambda p, q: 0.9 * p + 0.1 * q),
        ({"score": "product"}, lambda p, q: p * q),
        ({"score": "constrained"}, lambda p, q: p),
    ],
)
def test_scores_follow_their_rule_and_order_the_list(settings, rule):
    levels = {"noise": 0.9, "price": 0.6, "air": 0.3}
    tasks = [task(f"{name}{pay}", name, payment=pay) for name in levels for pay in (1, 3, 20)]
    offers = recommend(
        tasks, users=people("a"), reliability=skills(a=levels), spread=False, **settings
    )
    assert offers["reliability"].to_list() == [levels[name] for name in offers["category"]]
    np.testing.assert_allclose(offers["score"], rule(offers["preference"], offers["reliability"]))
    assert offers["score"].is_sorted(descending=True)
    assert ("air" in offers["category"]) == (settings.get("score") != "constrained")


@pytest.mark.parametrize(("settings", "eta"), [({}, 0.5), ({"eta": 0.2}, 0.2)])
def test_the_hybrid_weighs_classifier_and_rating_by_eta(settings, eta):
    """Two tasks that look alike differ only in their ratings, 1 and 0.5."""
    pasts = history("a", "noise", "complete", 20), history("a", "price", "browse", 20)
    touched = [], [event("a", "passed", "browse", -0.5), event("a", "selected", "select", -0.5)]
    tasks = [task("passed"), task("selected")]
    offers = ranked(tasks, *pasts, touched, preference="hybrid", **settings)
    selected, passed = offers["preference"]
    assert list_of(offers, "a") == ["selected", "passed"]
    assert selected - passed == pytest.approx((1 - eta) * (1 - 0.5), abs=1e-6)


@pytest.mark.parametrize("browsing", [True, False])
def test_preference_follows_the_simulated_users_hidden_taste(browsing):
    world, tables, hidden = simulated()
    if not browsing:
        tables = {**tables, "events": tables["events"].filter(pl.col("event") != "browse")}
    offers = recommend(**tables, at=world.midnight(9), top=1000, exploration=0, **ALONE)
    regulars = tables["answers"].group_by("user_id").len().filter(pl.col("len") >= 20)
    rows = (
        offers.join(regulars, on="user_id")
        .join(world.users.select("user_id").with_row_index("user"), on="user_id")
        .join(hidden.select("task_id").with_row_index("task"), on="task_id")
    )
    truth = appeal(world, rows["user"].cast(int).to_numpy(), hidden, rows["task"].to_numpy())
    agreement = pl.corr("preference", "truth", method="spearman")
    by_user = rows.with_columns(truth=truth).group_by("user_id").agg(agreement)
    assert by_user["preference"].mean() > 0.6


def test_trees_learn_an_interaction_and_from_what_is_unknown():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=1500).astype(np.float32) for name in "abc"}
    taken = columns["a"] * columns["b"] > 0
    columns["c"][:300], taken[:300] = np.nan, True
    columns["never known"] = np.full(1500, np.nan, np.float32)
    trees = BoostedTrees.fit(columns, taken, seed=0)
    assert ((trees.log_odds(columns) > 0) == taken).mean() > 0.95
    assert trees.log_odds({name: values[:0] for name, values in columns.items()}).shape == (0,)


def test_new_tasks_are_not_written_off_when_the_past_has_no_times():
    """With enough history for trees, which could learn that an untouched task is never taken."""
    tasks = pl.DataFrame({"task_id": range(400), "category": ["noise", "price"] * 200})
    rng = np.random.default_rng(0)
    events = [
        {"user_id": user, "task_id": 2 * int(number) + user % 2, "event": "complete"}
        for user in range(60)
        for number in rng.choice(100, 15, replace=False)
    ]
    offers = recommend(tasks, events, top=400, **ALONE).cast({"user_id": int, "task_id": int})
    fresh = offers.filter(pl.col("task_id") >= 200)
    liked = pl.col("task_id") % 2 == pl.col("user_id") % 2
    assert fresh.filter(liked)["preference"].mean() > 0.5
    assert fresh.filter(~liked)["preference"].mean() < 0.2
