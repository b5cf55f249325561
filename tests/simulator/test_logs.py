from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from crowdmatch.errors import InputError
from crowdmatch.schemas import INPUTS
from crowdmatch.settings import Settings
from crowdmatch.simulator import FILE_FORMATS, SIZES, Size, simulate
from crowdmatch.staging import read_logs, stage

SAMPLE = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("demo"), SIZES["demo"], file_format="parquet")


def table(summary, name):
    return pl.read_parquet(summary.logs / "*" / f"{name}.parquet", include_file_paths="path")


@pytest.fixture(scope="module")
def marked(demo):
    """Each answer beside its truth and its user's hidden traits."""
    truth = pl.read_parquet(demo.truth / "truth.parquet").rename({"value": "truth"})
    users = pl.read_parquet(demo.truth / "users.parquet")
    answers = table(demo, "answers").join(truth, on="task_id").join(users, on="user_id")
    return answers.with_columns(right=pl.col("value") == pl.col("truth"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.csv")}


def test_a_seed_fixes_every_byte(tmp_path):
    first, again, other = (
        contents(simulate(tmp_path / name, SIZES["tiny"], seed).logs)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again
    assert first != other


def test_the_sample_in_the_repository_is_small_and_reads_cleanly():
    snapshot = stage(read_logs(SAMPLE / "logs", Settings()), Settings())
    truth = pl.read_parquet(SAMPLE / "truth" / "truth.parquet")
    assert sum(map(len, contents(SAMPLE).values())) < 200_000
    assert snapshot.rejects.is_empty()
    assert set(snapshot.tasks["task_id"]) == set(truth["task_id"])


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_every_row_is_read_and_none_repeats(tmp_path, file_format):
    summary = simulate(tmp_path, SIZES["tiny"], file_format=file_format)
    snapshot = stage(read_logs(summary.logs, Settings()), Settings())
    assert snapshot.rejects.is_empty()
    assert snapshot.counts.rows_read == summary.rows | {"predictions": 0}
    assert snapshot.answers.height == summary.rows["answers"]
    assert len(snapshot.categories) == 9


@pytest.mark.parametrize("name", ["answers", "tasks", "events", "gold", "reviews"])
def test_rows_lie_in_the_folder_of_their_date_and_give_nothing_away(demo, name):
    rows = table(demo, name)
    dates = rows["opens_at" if name == "tasks" else "time"].dt.date().cast(pl.String)
    assert (dates == rows["path"].str.split("/").list[-2]).all()
    assert set(rows.columns) - {"path"} <= set(INPUTS[name].schema)


def test_tasks_are_answered_while_open_and_never_overfilled(demo):
    answers = table(demo, "answers").join(table(demo, "tasks"), on="task_id")
    assert answers.select(pl.col("started").is_between("opens_at", "time").all()).item()
    assert answers.select((pl.col("time") < pl.col("closes_at")).all()).item()
    assert answers.select((pl.len().over("task_id") <= pl.col("answers_needed")).all()).item()


def test_each_behaviour_shows_in_the_answers(marked):
    labels = marked.filter(kind="categorical")
    right = dict(labels.group_by("behaviour").agg(pl.col("right").mean()).rows())
    assert 0.7 < right["honest"] < 0.9
    assert right["contrary"] < 0.25 < right["random"] < 0.45
    constant = labels.filter(behaviour="constant").group_by("user_id", "category")
    assert constant.agg(pl.col("value").n_unique())["value"].max() == 1
    seconds = (pl.col("time") - pl.col("started")).dt.total_seconds().median()
    pace = dict(marked.group_by("behaviour").agg(seconds).rows())
    assert pace["too_fast"] < 3 < 30 < pace["honest"]


def test_wrong_labels_agree_more_than_chance(marked):
    wrong = marked.filter(category="weather", behaviour="honest", right=False)
    pairs = wrong.join(wrong, on="task_id").filter(pl.col("user_id") < pl.col("user_id_right"))
    assert (pairs["value"] == pairs["value_right"]).mean() > 0.4  # Chance is one in four.


def test_sensors_are_biased_and_their_noise_has_heavy_tails(marked):
    error = pl.col("value").cast(pl.Float64) - pl.col("truth").cast(pl.Float64)
    readings = marked.filter(category="noise", behaviour="honest").with_columns(error=error)
    users = readings.group_by("user_id").agg(pl.col("error", "bias").median(), pl.len())
    assert users.filter(pl.col("len") >= 10).select(pl.corr("error", "bias")).item() > 0.7
    assert readings["error"].kurtosis() > 10


def test_a_few_users_do_most_of_the_work_and_some_none(demo, marked):
    work = marked["user_id"].value_counts(sort=True)["count"]
    assert work.head(demo.rows["users"] // 5).sum() > 0.55 * work.sum()
    assert len(work) < demo.rows["users"]
    assert not marked["blocked"].any()


def test_gold_is_true_and_reviews_only_mostly(tmp_path):
    summary = simulate(tmp_path, Size(50, 2_000, 4, review_share=1), file_format="parquet")
    truth = pl.read_parquet(summary.truth / "truth.parquet")
    gold, reviews = (table(summary, name).join(truth, on="task_id") for name in ("gold", "reviews"))
    assert (gold["value"] == gold["value_right"]).all()
    assert 0.92 < (reviews["value"] == reviews["value_right"]).mean() < 0.98


@pytest.mark.parametrize(
    ("size", "categories"),
    [(Size(1, 1, 3, 1), 1), (Size(3, 50, 1, 1), 1), (Size(20, 30_000, 1, 2_000, 1), 2_000)],
)
def test_extreme_sizes(tmp_path, size, categories):
    summary = simulate(tmp_path, size, file_format="parquet")
    tasks = table(summary, "tasks")
    assert tasks["task_id"].n_unique() == size.tasks
    assert 0.99 * categories < tasks["category"].n_unique() <= categories


def test_it_will_not_mix_with_other_logs(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "answers.csv").write_text("mine")
    with pytest.raises(InputError, match="logs is not empty"):
        simulate(tmp_path, SIZES["tiny"])
    assert [path.name for path in tmp_path.rglob("*")] == ["logs", "answers.csv"]


def test_bad_requests_are_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="'users' above 0"):
        replace(SIZES["tiny"], users=0)
    with pytest.raises(InputError, match="'xml'"):
        simulate(tmp_path, SIZES["tiny"], file_format="xml")
    with pytest.raises(InputError, match="Cannot make the folder"):
        simulate(tmp_path / "file", SIZES["tiny"])
