"""A night that is cut into partitions, and cached, gives the tables of a whole and cold one."""

import os
import shutil
from datetime import date
from itertools import count
from random import Random

import polars as pl
import pytest

from crowdmatch.flows.nightly import nightly
from crowdmatch.partitioning import segments
from crowdmatch.settings import Settings
from crowdmatch.simulator import Size, simulate
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.workers import task_count
from support.commands import assert_same_night, write

FIRST, LAST = date(2026, 6, 1), date(2026, 6, 8)
ANSWERS = "task_id,user_id,value,time"
TOLD = ("rows_read", "rows_used", "rows_superseded", "rows_rejected", "answers_set_aside", "health")


class Nights:
    """One home that keeps its cache, beside a new one for each comparison."""

    def __init__(self, folder):
        self.folder, self.logs, self.home = folder, folder / "logs", folder / "home"
        self._cold = count()

    def run(self, day=LAST, home=None, **settings):
        settings = {"partition_rows": 1, "threads": 2} | settings
        return nightly(
            Job(logs=str(self.logs), home_path=home or self.home, settings=settings), day
        )

    def check(self, day=LAST, **settings):
        """Returns the steps of the entries that the warm night added to the cache."""
        before, cold = self.entries(), self.folder / f"cold{next(self._cold)}"
        warm = self.run(day, **settings)
        whole = self.run(day, cold, partition_rows=10**15, threads=1, **settings)
        assert_same_night(self.home / f"out/date={day}", cold / f"out/date={day}")
        for field in TOLD:
            assert getattr(warm, field) == getattr(whole, field), field
        assert set(whole.notes) <= set(warm.notes)
        assert set(whole.warnings) <= set(warm.warnings)
        return [name.partition("-")[0] for name in self.entries() - before]

    def entries(self):
        return {folder.name for folder in (self.home / ".crowdmatch/cache").glob("*-*/")}

    def table(self, name):
        return pl.read_parquet(self.home / f"latest/{name}.parquet")


def age(logs):
    for file in logs.rglob("*"):
        os.utime(file, (1e9, 1e9))


@pytest.fixture(scope="module")
def yesterday(prefect_api, tmp_path_factory):
    """Nine live categories, and three that ended a month before. The last night has not run."""
    folder = tmp_path_factory.mktemp("partitions")
    simulate(folder, Size(users=120, tasks=1500, days=8))
    old = simulate(folder / "old", Size(120, 400, 4, 3, first_day=date(2026, 5, 1)), seed=1)
    for file in old.logs.glob("*/*.csv"):
        rows = pl.read_csv(file, infer_schema=False)
        renamed = rows.with_columns(pl.col("^(task_id|category)$") + "-old")
        write(folder / "logs" / file.relative_to(old.logs), renamed.write_csv().rstrip())
    age(folder / "logs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "USUAL_ROWS", 500)
        patch.setattr(segments, "MOST_ROWS", 1500)
        Nights(folder).run(date(2026, 6, 7))
        yield folder


@pytest.fixture
def nights(yesterday, tmp_path):
    return Nights(shutil.copytree(yesterday, tmp_path / "copy", symlinks=True))


def test_the_next_night_leaves_ended_categories_alone(nights):
    added = nights.check()
    assert nights.table("quality")["category"].n_unique() == 12
    assert added.count("stage") == added.count("estimate") == added.count("matrix") == 9
    assert 0 < added.count("extract") < sum(name[:7] == "extract" for name in nights.entries()) / 2

    kept = nights.entries()
    nights.run()
    assert nights.entries() == kept
    nights.run(date(2026, 6, 3))
    assert nights.entries() > kept
    nights.run()
    assert nights.entries() == kept


def test_late_rows_reach_an_ended_category(nights):
    truths = nights.table("truths").filter(pl.col("label").is_not_null(), source="crowd")
    task, label = truths.filter(pl.col("category").str.ends_with("-old"))["task_id", "label"].row(0)
    write(nights.logs / "late/answers.csv", ANSWERS, f"{task},newcomer,{label},2026-05-02 10:00")
    write(nights.logs / "late/gold.csv", "task_id,value", f"{task},{label}", "unlisted,x")
    assert nights.check().count("stage") == 11
    assert nights.table("truths").filter(task_id=task)["source"].item() == "gold"


def test_old_rows_follow_a_task_a_user_and_an_id_that_change(nights):
    old = nights.table("contributions").filter(pl.col("task_id").str.ends_with("-old"))
    task, user = old["task_id", "user_id"].row(0)
    write(nights.logs / "2026-06-02/x/answers.csv", ANSWERS, "7.0,ann,yes,", "7.0,8.0,yes,")
    nights.run()
    write(nights.logs / "2026-06-08/x/tasks.csv", "task_id,category", f"{task},moved", "7,seven")
    write(nights.logs / "2026-06-08/x/users.csv", "user_id,blocked", f"{user},true", "8,false")
    nights.check()
    category = dict(nights.table("truths")["task_id", "category"].rows())
    assert (category[task], category["7"]) == ("moved", "seven")
    assert user not in nights.table("contributions")["user_id"]


def test_a_task_takes_its_category_from_its_text_in_any_partition(nights):
    listed = pl.read_csv(nights.logs / "2026-06-01/tasks.csv").drop_nulls("text")
    text, category = listed["text", "category"].row(0)
    write(nights.logs / "more/tasks.csv", "task_id,text", f'bare,"{text}"')
    write(nights.logs / "more/events.csv", "task_id,user_id,event", "bare,ann,browse")
    nights.check()
    assert nights.table("open_tasks").filter(task_id="bare")["category"].item() == category


@pytest.mark.parametrize(
    "settings",
    [
        {"timezone": "Asia/Tokyo", "abandon_after_hours": 2000, "half_life_days": 3, "seed": 5},
        {"method": "crh", "review_rule": "random", "abstain": ["yes"]},
    ],
)
def test_changed_settings(nights, settings):
    nights.check(**settings)


def test_time_alone_closes_tasks_and_abandons_work(nights):
    tasks = ("a,slow,2026-05-01,2026-06-20 12:00", "b,slow,2026-06-25 12:00,")
    write(nights.logs / "slow/tasks.csv", "task_id,category,opens_at,closes_at", *tasks)
    write(nights.logs / "slow/events.csv", "task_id,user_id,event,time", "a,ann,select,2026-05-02")

    def state(day):
        nights.run(date(2026, 6, day))
        ann = nights.table("reliability").filter(user_id="ann", category="slow")
        offered = nights.table("open_tasks").filter(category="slow")["task_id"]
        return ann["abandoned"].item(), offered.to_list()

    assert [state(day) for day in (19, 20, 25)] == [(0, ["a"]), (1, []), (1, ["b"])]


@pytest.mark.parametrize("step", ["extract", "stage", "estimate", "*"])
def test_a_damaged_cache_changes_nothing(nights, yesterday, step):
    random = Random(0)
    for file in sorted((nights.home / ".crowdmatch/cache").glob(f"{step}-*/*")):
        content = bytearray(file.read_bytes())
        if step != "*" and file.suffix == ".parquet":
            content[random.randrange(len(content))] ^= 1
            file.write_bytes(content)
        elif step == "*":
            random.choice([file.unlink, lambda file=file: file.write_bytes(b""), file.touch])()
    nights.run(date(2026, 6, 7))
    assert_same_night(nights.home / "latest", yesterday / "home/latest")


@pytest.mark.parametrize(("rows", "at_once"), [(10**5, 8), (10**7, 2), (10**9, 1)])
def test_large_partitions_take_turns_where_memory_is_short(rows, at_once):
    assert min(task_count(Settings(threads=8, memory_limit="4GB"), rows), 8) == at_once
