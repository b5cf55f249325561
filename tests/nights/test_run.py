"""`run`, `backfill` and `status`, through the real flow."""

import json
import os
import shutil
from datetime import UTC, date, datetime

import duckdb
import httpx
import polars as pl
import pytest

import crowdmatch
from crowdmatch.schemas import OUTPUTS
from crowdmatch.settings import Settings
from crowdmatch.store.home import Home
from crowdmatch.store.publishing import tidy
from crowdmatch.store.status import read_status
from support.commands import SAMPLE, assert_same_night, tables, wait_until, write
from support.public_data import public_data

SIXTH = "2026-06-06"


def sample_table(name):
    """All its rows, dated as a night dates them."""
    parts = []
    for file in sorted(SAMPLE.rglob(f"{name}.csv")):
        if name != "tasks" or file.parent.name <= SIXTH:
            parts.append(pl.read_csv(file, infer_schema=False))
    return pl.concat(parts)


def test_a_night_holds_every_table_and_says_what_it_was_made_from(sample_home):
    night = sample_home / "out" / f"date={SIXTH}"
    manifest = json.loads((night / "manifest.json").read_text())
    assert (sample_home / "latest").resolve() == night.resolve()
    for name, table in tables(night).items():
        assert table.schema == OUTPUTS[name].schema
        assert table.height == manifest["rows_written"][name]
    assert sum(file["rows"] for file in manifest["inputs"]) == sum(manifest["rows_read"].values())
    assert manifest["format"] == 2
    assert {"load", "estimate", "report"} <= set(manifest["timings"])
    assert manifest["rows_written"]["recommendations"] > 0


def test_the_library_gives_the_job_s_tables(sample_home):
    night, at = tables(sample_home / "latest"), datetime(2026, 6, 7)
    given = {name: sample_table(name) for name in ("answers", "tasks", "events", "gold", "reviews")}
    given["users"] = sample_table("users")
    result = crowdmatch.infer(**given, at=at)
    for name in ("truths", "quality", "reliability", "review_queue", "flags"):
        assert getattr(result, name).equals(night[name]), name
    assert crowdmatch.recommend(**given, at=at).equals(night["recommendations"])


def test_row_order_file_split_and_threads_change_nothing(cli, sample_home, tmp_path):
    for name in ("answers", "events", "gold", "reviews", "tasks", "users"):
        rows = sample_table(name).sample(fraction=1, shuffle=True, seed=1)
        if name == "answers":  # Repeats with one time are the one case where order counts.
            assert not rows.select("task_id", "user_id", "time").is_duplicated().any()
        (tmp_path / "logs" / name).mkdir(parents=True)
        rows.head(20).write_parquet(tmp_path / "logs" / name / "a.parquet")
        rows.slice(20).write_csv(tmp_path / "logs" / name / "b.csv")
    cli("run", "logs", "--home", "home", "--date", SIXTH, "--threads", 1).ok()
    assert_same_night(tmp_path / "home" / "latest", sample_home / "latest")


def test_a_backfill_equals_a_run_on_time_and_skips_what_is_unchanged(cli, home, tmp_path):
    on_time = tmp_path / "on-time"
    shutil.copytree(SAMPLE, on_time, ignore=shutil.ignore_patterns("2026-06-0[5-7]"))
    cli("run", on_time, "--home", "other").ok()

    backfill = ("backfill", SAMPLE, "--home", home, "--from", "2026-06-04", "--to", SIXTH)
    assert "2 published, 1 unchanged" in cli(*backfill).ok().out
    assert_same_night(home / "out" / "date=2026-06-04", tmp_path / "other" / "latest")
    assert Home(home).latest.readlink().name == f"date={SIXTH}"
    assert "0 published, 3 unchanged" in cli(*backfill).ok().out

    glob = str(home / "out" / "date=*" / "truths.parquet")
    per_night = duckdb.sql("select count(distinct date) from read_parquet($1)", params=[glob])
    assert per_night.pl().item() == 3
    assert pl.scan_parquet(glob, hive_partitioning=True).collect()["date"].n_unique() == 3

    (home / "out" / "date=2026-06-05" / "flags.parquet").unlink()
    assert "1 published, 2 unchanged" in cli(*backfill).ok().out


def test_a_late_row_and_corrected_gold_reach_the_next_run_and_a_rerun(cli, tmp_path):
    answers = [f"t{n},{user},{'yes' if (n % 2) ^ (user == 'c') else 'no'}"
               for n in range(60) for user in "abc"]  # fmt: skip

    def run(day, gold_is_right):
        gold = [f"t{n},{'yes' if (n % 2) == gold_is_right else 'no'}" for n in range(60)]
        write(tmp_path / "logs" / "gold.csv", "task_id,value", *gold)
        cli("run", "logs", "--home", "home", "--date", day).ok()
        return tables(tmp_path / "home" / "out" / f"date={day}")

    write(tmp_path / "logs" / "2027-01-01" / "answers.csv", "task_id,user_id,value", *answers)
    before = run("2027-01-01", gold_is_right=True)
    late = ("task_id,user_id,value,time", "late,a,yes,2027-01-01 09:00")
    write(tmp_path / "logs" / "2027-01-03" / "answers.csv", *late)
    after = run("2027-01-01", gold_is_right=False)

    assert "late" not in before["truths"]["task_id"]
    assert "late" in after["truths"]["task_id"]
    for night, worst in ((before, {"c"}), (after, {"a", "b"})):
        assert set(night["reliability"].filter(pl.col("accuracy") < 0.5)["user_id"]) == worst
        assert set(night["flags"].filter(flag="contrary")["user_id"]) == worst


def test_tasks_and_events_alone_give_recommendations(cli, tmp_path):
    write(tmp_path / "logs" / "tasks.csv", "task_id,category", "1,x", "2,x")
    write(tmp_path / "logs" / "events.csv", "user_id,task_id,event", "a,1,complete")
    write(tmp_path / "logs" / "notes.md", "not a log")
    assert "notes.md" in cli("run", "logs", "--home", "home").ok().out
    night = tables(tmp_path / "home" / "latest")
    assert night["truths"].is_empty()
    assert night["recommendations"].select("user_id", "task_id").rows() == [("a", "2")]


def test_a_night_before_any_row_is_empty_and_says_so(cli, tmp_path):
    write(tmp_path / "logs" / "2027-01-02" / "answers.csv", "task_id,user_id,value", "1,a,x")
    assert "nothing from" in cli("run", "logs", "--home", "home", "--date", "2027-01-01").ok().out
    assert all(table.is_empty() for table in tables(tmp_path / "home" / "latest").values())


def test_a_header_alone_gives_an_empty_night(cli, tmp_path):
    write(tmp_path / "logs" / "answers.csv", "task_id,user_id,value")
    assert "no rows" in cli("run", "logs", "--home", "home").ok().out


def test_bad_input_fails_the_night_in_one_sentence_and_status_shows_it(cli, home, tmp_path):
    last_good = (home / "latest").resolve()
    write(tmp_path / "logs" / "answers.csv", "task_id,value", "1,cat")
    cli("run", "logs", "--home", home).refused("answers.csv", "user_id")
    assert (home / "latest").resolve() == last_good
    status = cli("status", "--home", home, "--json", "--stale-after-hours", 1e9)
    assert status.status == 1
    assert json.loads(status.out)["failures"][0]["step"] == "load"

    cli("run", SAMPLE, "--home", home).ok()
    assert "Healthy" in cli("status", "--home", home, "--stale-after-hours", 1e9).ok().out


def test_a_backfill_goes_on_past_a_night_with_too_many_rejects(cli, tmp_path):
    header = "task_id,user_id,value"
    write(tmp_path / "2027-01-01" / "answers.csv", header, *(f"{n},a," for n in range(101)))
    write(tmp_path / "2027-01-02" / "answers.csv", header, *(f"{n},b,x" for n in range(1000)))
    done = cli("backfill", ".", "--home", "home", "--from", "2027-01-01", "--to", "2027-01-02")
    done.refused("2027-01-01", "max_reject_share")
    assert Home(tmp_path / "home").nights() == [date(2027, 1, 2)]


@pytest.mark.parametrize(("day", "stale"), [(8, False), (9, True)])
def test_status_tells_how_stale_the_latest_night_is(sample_home, day, stale):
    status = read_status(Home(sample_home), Settings(), datetime(2026, 6, day, tzinfo=UTC))
    assert (status.age_hours, status.stale, status.healthy) == (24 * (day - 7), stale, not stale)


def test_retention_drops_old_nights_once_their_readers_have_had_time(cli, home):
    old = (home / "latest").resolve()
    cli("run", SAMPLE, "--home", home, "--keep-nights", 1).ok()
    assert Home(home).nights() == [date(2026, 6, 7)]
    assert old.exists()
    os.utime(old, (1e9, 1e9))
    os.utime(home / "latest", (1e9, 1e9))
    tidy(Home(home))
    assert not old.exists()
    assert (home / "latest" / "manifest.json").exists()


def test_a_home_that_was_copied_without_its_links_goes_on(cli, sample_home, tmp_path):
    home = shutil.copytree(sample_home, tmp_path / "copy")
    cli("run", SAMPLE, "--home", home, "--date", SIXTH, "--top", 1).ok()
    assert tables(home / "latest")["recommendations"]["rank"].max() == 1


def test_the_server_shows_named_steps_logs_and_a_summary(sample_home, prefect_api):
    def listed(what, field):
        rows = httpx.post(f"{prefect_api}/{what}/filter", json={"limit": 200}).json()
        return " ".join(str(row[field]) for row in rows)

    wait_until(lambda: {"load", "estimate", "publish"} <= set(listed("task_runs", "name").split()))
    wait_until(lambda: "new or changed files" in listed("logs", "message"))
    assert "crowdmatch-night" in listed("artifacts", "key")


def test_real_toloka_work_runs(cli, tmp_path):
    done = cli("run", public_data("platform/mera_toloka"), "--home", "home").ok()
    assert "Ignored   SOURCE.md, truth.parquet" in done.out
    assert tables(tmp_path / "home" / "latest")["truths"]["category"].n_unique() == 12
