import asyncio
import json
import re
import subprocess
from datetime import UTC, date, datetime, timedelta

import httpx
import psutil
import pytest

from crowdmatch.flows.timetable import last_firing, night_due, nights_owed
from crowdmatch.store.home import Home
from crowdmatch.store.journal import read_runs
from support.commands import COMMAND, wait_until, without_server, write

BERLIN = "Europe/Berlin"


def test_a_schedule_catches_up_fires_and_leaves_no_process(cli, tmp_path):
    today, home = datetime.now(UTC).date(), Home(tmp_path / "home")
    write(tmp_path / "logs" / "answers.csv", "task_id,user_id,value", "1,a,cat")
    cli("run", "logs", "--home", home.root, "--date", today - timedelta(3)).ok()

    arguments = ["schedule", "logs", "--home", home.root, "--cron", "* * * * *"]
    with subprocess.Popen(
        [*COMMAND, *arguments], env=without_server(), stdout=subprocess.PIPE, text=True
    ) as schedule:
        try:
            address = re.search(
                r"http://\S+", schedule.stdout.readline() + schedule.stdout.readline()
            )
            assert address[0].startswith("http://127.0.0.1:")
            assert "Prefect" in httpx.get(address[0], follow_redirects=True).text

            def by_the_clock(state):
                runs = httpx.post(f"{address[0]}/api/flow_runs/filter").json()
                return [r for r in runs if r["auto_scheduled"] and r["state_type"] == state]

            # The next firing is brought forward, to save waiting for the full minute.
            waiting = wait_until(lambda: by_the_clock("SCHEDULED"))
            first = min(waiting, key=lambda run: run["expected_start_time"])
            due = {"scheduled_time": datetime.now(UTC).isoformat()}
            change = {"state": {"type": "SCHEDULED", "state_details": due}, "force": True}
            url = f"{address[0]}/api/flow_runs/{first['id']}/set_state"
            httpx.post(url, json=change).raise_for_status()
            wait_until(lambda: by_the_clock("COMPLETED"), seconds=240)
            children = psutil.Process(schedule.pid).children(recursive=True)
        finally:
            schedule.terminate()
    assert not psutil.wait_procs(children, timeout=20)[1]
    assert home.nights()[:3] == [today - timedelta(back) for back in (3, 2, 1)]
    assert "scheduled run" in [run.command for run in read_runs(home) if run.state == "done"]


def test_a_late_run_keeps_its_intended_date(prefect_api, tmp_path):
    from prefect import get_client
    from prefect.flow_engine import run_flow
    from prefect.states import Pending, Scheduled

    from crowdmatch.flows.schedule import deploy, scheduled_nights
    from crowdmatch.settings import Settings
    from crowdmatch.tasks.job import Job

    logs = write(tmp_path / "answers.csv", "task_id,user_id,value", "1,a,cat")
    job = Job(logs=str(logs), home_path=tmp_path / "home", settings=Settings(timezone=BERLIN))
    deployment = deploy(job, "30 0 * * *")
    with get_client(sync_client=True) as client:
        late = client.create_flow_run_from_deployment(
            client.read_deployment_by_name(deployment.full_name).id,
            state=Scheduled(scheduled_time=datetime(2026, 3, 1, 23, 30, tzinfo=UTC)),
        )
        client.set_flow_run_state(late.id, Pending(), force=True)
        run_flow(scheduled_nights, client.read_flow_run(late.id), parameters=late.parameters)
    assert job.home.nights() == [date(2026, 3, 1)]


@pytest.mark.parametrize("cron", ["0 0 * * *", "30 2 * * *", "59 23 * * *"])
@pytest.mark.parametrize("start", ["2027-03-26T12:00Z", "2027-10-29T12:00Z"])
def test_no_night_is_lost_when_the_clocks_change(cron, start):
    from prefect.server.schemas.schedules import CronSchedule

    schedule = CronSchedule(cron=cron, timezone=BERLIN)
    firings = asyncio.run(schedule.get_dates(n=6, start=datetime.fromisoformat(start)))
    firings = [datetime.fromtimestamp(firing.timestamp(), UTC) for firing in firings]
    due = sorted({night_due(firing, BERLIN) for firing in firings})
    assert len(due) >= 5
    assert due == [due[0] + timedelta(offset) for offset in range(len(due))]
    for firing in firings:
        soon_after = firing + timedelta(hours=3)
        assert night_due(last_firing(cron, soon_after, BERLIN), BERLIN) == night_due(firing, BERLIN)


def test_the_nights_owed_follow_from_the_home(home, tmp_path):
    due = date(2026, 6, 9)
    assert nights_owed(Home(tmp_path / "new"), due) == (due, due)
    assert nights_owed(Home(home), due) == (date(2026, 6, 7), due)

    manifest = home / "latest" / "manifest.json"
    run_at_noon = json.loads(manifest.read_text()) | {"published_at": "2026-06-06T12:00:00Z"}
    manifest.write_text(json.dumps(run_at_noon))
    assert nights_owed(Home(home), due) == (date(2026, 6, 6), due)


def test_a_bad_cron_expression_is_refused(command):
    command("schedule", ".", "--home", "home", "--cron", "nightly").refused("--cron", "five fields")
