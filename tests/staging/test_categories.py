"""Categories from text."""

import polars as pl

from crowdmatch.settings import make_settings
from crowdmatch.staging.categories import categorise
from support.offers import people, recommend, simulated, task
from support.public_data import public_data


def filled(*rows):
    texts, categories = (pl.Series(column, dtype=pl.String) for column in zip(*rows, strict=True))
    return categorise(texts, categories, make_settings({})).to_list()


def test_a_task_without_a_category_is_offered_under_the_one_that_its_text_suggests():
    tasks = [
        task("a", "noise", text="Measure the noise at the station"),
        task("b", "price", text="Price of bread at the market"),
        task("c", None, text="NOISE near the school"),
    ]
    assert recommend(tasks, users=people("u")).filter(task_id="c")["category"].item() == "noise"


def test_known_categories_stay_and_a_task_without_text_gets_none():
    rows = [("loud", "noise"), ("loud", "noise"), ("loud", "price"), (None, None), (None, "air")]
    assert filled(*rows, ("loud", None)) == ["noise", "noise", "price", None, "air", "noise"]


def test_text_without_spaces_is_read_by_character():
    known = [("测量车站的噪音", "noise"), ("面包的价格是多少", "price")]
    assert filled(*known, ("牛奶价格", None), ("学校噪音", None))[2:] == ["price", "noise"]


def test_with_little_to_go_on_the_commonest_category_is_used():
    assert filled(("loud", "noise"), ("cheap", None)) == ["noise", "noise"]
    assert filled(("?", "a"), ("!", "b"), ("!", "b"), ("cheap", None))[-1] == "b"
    assert filled(("x", "a"), ("y", "b"), ("z", "b"), ("...", None))[-1] == "b"


def test_with_nothing_to_go_on_nothing_changes():
    assert filled(("loud", None), (None, "noise")) == [None, "noise"]


def held_out_accuracy(tasks):
    held = pl.int_range(tasks.height, eager=True) % 5 == 0
    guesses = categorise(
        tasks["text"], tasks["category"].clone().set(held, None), make_settings({})
    )
    return (guesses == tasks["category"]).filter(held).mean()


def test_simulated_questions_are_all_told_apart():
    assert held_out_accuracy(simulated()[1]["tasks"]) == 1


def test_real_titles_beat_the_commonest_category():
    tasks = pl.read_parquet(public_data("choices/crowdspring/tasks.parquet"))
    commonest = tasks.gather_every(5)["category"].value_counts(normalize=True)["proportion"].max()
    assert held_out_accuracy(tasks) > commonest + 0.03


def test_hundreds_of_categories_are_told_apart():
    rows = [(f"count the w{n % 300} near w{n % 300}x", f"c{n % 300}") for n in range(1200)]
    tasks = pl.DataFrame(rows, schema=["text", "category"], orient="row").sort("category")
    assert held_out_accuracy(tasks) == 1
