"""Sharing users out over what tasks need."""

import polars as pl
import pytest

from crowdmatch.recommending import recommend_all
from crowdmatch.settings import make_settings
from crowdmatch.staging import stage_frames
from support.offers import (
    AT,
    HOME,
    day,
    event,
    list_of,
    north,
    offers_per_task,
    past_task,
    people,
    recommend,
    skills,
    task,
)


def crowd(count, **columns):
    return people(*(f"u{number}" for number in range(count)), **columns)


@pytest.mark.parametrize("pay", [lambda n: 1, lambda n: 10**n], ids=["alike", "one pays best"])
def test_ten_users_and_five_tasks_that_need_two_gives_two_a_task(pay):
    tasks = [task(f"t{n}", answers_needed=2, payment=pay(n)) for n in range(5)]
    offers = recommend(tasks, users=crowd(10), top=1)
    assert offers_per_task(offers) == {f"t{n}": 2 for n in range(5)}


def test_without_spread_everybody_gets_the_best_task():
    tasks = [task(f"t{n}", answers_needed=2, payment=10**n) for n in range(3)]
    assert offers_per_task(recommend(tasks, users=crowd(6), top=1, spread=False)) == {"t2": 6}


def test_offers_follow_what_each_task_still_needs():
    tasks = [task("one", answers_needed=3), task("nine", answers_needed=9, payment=1)]
    users = crowd(10) + people("x", "y", paused=True)
    events = [event(user, "one", when=-0.5) for user in "xy"]
    assert offers_per_task(recommend(tasks, events, users=users, top=1)) == {"one": 1, "nine": 9}


def test_just_enough_places_on_lists_cover_every_task():
    tasks = [task(f"t{n}", answers_needed=1, payment=n + 1) for n in range(30)]
    assert len(offers_per_task(recommend(tasks, users=crowd(10), top=3))) == 30


def test_unloved_tasks_are_reached_when_only_retrieved_tasks_are_scored():
    """Everybody would rather have the same near and well-paid tasks."""
    tasks = [
        task(f"t{n}", answers_needed=2, payment=3000 - n, **north(n / 100)) for n in range(2500)
    ]
    offers = recommend(tasks, users=crowd(3000, **HOME), top=4, threads=3)
    counts = offers_per_task(offers)
    assert len(counts) == 2500
    assert min(counts.values()) >= 2
    assert offers.height == 4 * 3000
    assert offers.equals(recommend(tasks, users=crowd(3000, **HOME), top=4, threads=1))


def test_more_open_tasks_than_a_shelf_holds_are_all_dealt_out():
    tasks = pl.DataFrame({"task_id": range(16_000)}).with_columns(answers_needed=1)
    offers = recommend(tasks, users=crowd(9000), top=2)
    assert offers["task_id"].n_unique() == 16_000


def test_long_lists_are_whole_and_keep_their_order():
    tasks = [task(f"t{n}", answers_needed=9, payment=1.02**n) for n in range(300)]
    offers = recommend(tasks, users=crowd(3), top=280)
    for own in offers.partition_by("user_id"):
        assert own["task_id"].n_unique() == own.height == 280
        assert own.select(pl.corr("rank", "preference", method="spearman")).item() < -0.9


def test_reliable_users_go_to_unsettled_tasks():
    settled = [{"task_id": "settled", "value": "cat"}]
    offers = recommend(
        [task("settled", answers_needed=2), task("unsettled", answers_needed=2)],
        users=people("bad1", "bad2", "good1", "good2"),
        reliability=skills(
            **{f"bad{n}": {"noise": 0.2} for n in (1, 2)},
            **{f"good{n}": {"noise": 0.9} for n in (1, 2)},
        ),
        gold=settled,
        top=1,
    )
    assert offers["task_id"].to_list() == ["settled", "settled", "unsettled", "unsettled"]


def test_a_task_about_to_close_comes_before_its_twin():
    tasks = [task("later", answers_needed=3), task("soon", answers_needed=3, closes_at=day(1))]
    assert list_of(recommend(tasks, users=people("a")), "a") == ["soon", "later"]


def test_a_user_is_not_sent_to_a_task_that_closes_before_they_come():
    tasks = [task("morning", closes_at=day(0.4)), task("evening", closes_at=day(1))]
    tasks += [past_task(f"old{n}") for n in range(6)]
    events = [event("owl", f"old{n}", when=-3.2 - n) for n in range(6)]
    offers = recommend(tasks, events, gamma=0, top=1)
    assert list_of(offers, "owl") == ["evening"]


def expected_answers(outcome, days):
    """From offering one task to a user who selected tasks on the given days."""
    tasks = [task("t", answers_needed=5)] + [past_task(f"old{n}") for n in range(7)]
    events = [event("a", f"old{n}", outcome, when) for n, when in enumerate(days)]
    events += [event("other", f"old{n}", when=-3 - n) for n in range(7)]
    tables = {"tasks": tasks, "events": events, "users": people("other", blocked=True)}
    settings = make_settings({})
    snapshot = stage_frames({name: pl.DataFrame(t) for name, t in tables.items()}, settings, AT)
    return recommend_all(snapshot, None, None, settings).open_tasks["expected_answers"].item()


def test_an_offer_counts_for_less_if_the_user_rarely_comes_or_rarely_finishes():
    daily = expected_answers("complete", range(-9, -2))
    assert expected_answers("complete", [-9]) < 0.6 * daily
    assert expected_answers("select", range(-9, -2)) < 0.6 * daily
