"""Variety, gold and exploration."""

import polars as pl
import pytest

from support.offers import day, event, list_of, past_task, people, recommend, skills, task

CATEGORIES = ("air", "noise", "price", "traffic")
ORDINARY = [
    task(f"{name}{n}", name, payment=(1 + n) * (10 if name == "air" else 1), answers_needed=50)
    for name in CATEGORIES
    for n in range(15)
]
GOLD_TASKS = [{"task_id": f"gold{n}", "category": CATEGORIES[n % 4]} for n in range(8)]
GOLD = [{"task_id": row["task_id"], "value": "cat"} for row in GOLD_TASKS]
is_gold = pl.col("task_id").str.starts_with("gold")


@pytest.fixture(scope="module")
def offers():
    """The gold has no limits, no pay and a long history, so it is unlike the other tasks."""
    veterans = [event(f"old{n}", row["task_id"]) for n in range(9) for row in GOLD_TASKS[:6]]
    users = people(*(f"new{n}" for n in range(60)))
    return recommend(ORDINARY + GOLD_TASKS, veterans, users=users, gold=GOLD, top=10)


@pytest.fixture
def newcomers(offers):
    return offers.filter(pl.col("user_id").str.starts_with("new"))


def test_a_user_who_is_only_in_users_gets_a_varied_list_with_gold(newcomers):
    lists = newcomers.group_by("user_id").agg(
        pl.col("rank").sort(), pl.col("category", "task_id").n_unique(), gold=is_gold.sum()
    )
    assert lists["rank"].to_list() == [list(range(1, 11))] * 60
    assert set(lists["task_id"]) == {10}
    assert set(lists["gold"]) == {2}
    assert lists["category"].min() >= 3


def test_nothing_in_a_row_gives_gold_away(newcomers):
    gold, others = newcomers.filter(is_gold), newcomers.filter(~is_gold)
    assert set(gold["category", "reason"].rows()) <= set(others["category", "reason"].rows())
    for name in ("rank", "score", "preference"):
        assert abs(gold[name].mean() - others[name].mean()) < 0.25 * others[name].std()
    assert set(gold["rank"]) == set(range(1, 11))


def test_settled_gold_is_kept_from_users_who_are_known(offers):
    assert offers.filter(pl.col("user_id").str.starts_with("old"), is_gold).is_empty()


def test_gold_joins_a_short_list_without_pushing_a_task_out():
    offers = recommend([task("t"), *GOLD_TASKS], users=people("a"), gold=GOLD, top=10)
    assert "t" in list_of(offers, "a")
    assert offers["rank"].to_list() == [1, 2, 3]


def test_gold_that_is_closed_or_done_is_not_offered():
    tasks = [task("t"), task("gold0", closes_at=day(-0.1)), *GOLD_TASKS[1:3]]
    offers = recommend(tasks, [event("a", "gold1")], gold=GOLD[:3])
    assert set(list_of(offers, "a")) == {"t", "gold2"}


def test_gold_alone_can_make_a_list():
    assert recommend(GOLD_TASKS, users=people("a"), gold=GOLD, top=10)["rank"].to_list() == [1, 2]


def test_exploration_zero_keeps_settled_gold_out():
    offers = recommend(ORDINARY + GOLD_TASKS, users=people("a"), gold=GOLD, exploration=0)
    assert offers.filter(is_gold).is_empty()


def categories_offered(imputed, passes=0, **settings):
    """To a user who likes noise and is much better at it than at price."""
    tasks = [row for row in ORDINARY if row["category"] in ("noise", "price")]
    tasks += [past_task(f"old{n}") for n in range(10)]
    table = pl.DataFrame(skills(a={"noise": 0.95, "price": 0.4}))
    table = table.with_columns(imputed=pl.Series([False, imputed]))
    events = [event("a", f"old{n}") for n in range(10)]
    tasks += [past_task(f"passed{n}", "price") for n in range(passes)]
    events += [event("a", f"passed{n}", "browse") for n in range(passes)]
    return recommend(tasks, events, reliability=table, top=10, **settings)["category"].to_list()


def test_a_category_where_reliability_is_imputed_gets_a_place_mid_list():
    assert categories_offered(imputed=True) == ["noise"] * 5 + ["price"] + ["noise"] * 4


@pytest.mark.parametrize(
    "arguments",
    [
        {"imputed": False},
        {"imputed": True, "passes": 4},
        {"imputed": True, "exploration": 0},
        {"imputed": True, "spread": False},
    ],
)
def test_otherwise_the_list_keeps_to_the_best_category(arguments):
    assert categories_offered(**arguments) == ["noise"] * 10
