"""A logs folder and its home, loaded and staged without Prefect in the way."""

import gzip
import os
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from crowdmatch.settings import Settings
from crowdmatch.staging import Staged
from crowdmatch.store.home import Home
from crowdmatch.store.loading import load_logs
from crowdmatch.store.timeline import Timeline
from crowdmatch.store.warehouse import open_warehouse
from crowdmatch.store.withdrawing import list_versions, set_withdrawn
from crowdmatch.tasks.job import Job
from crowdmatch.tasks.marts import completion_ratios
from crowdmatch.tasks.stage import stage
from crowdmatch.tasks.workers import Workers
from support.commands import write

NIGHT = date(2027, 1, 3)


class InTurn(Workers):
    def here(self, work, *arguments, retry_on=()):
        return work(*arguments)

    def each(self, work, items, *arguments, rows=()):
        return [work(item, *arguments, self.job.settings) for item in items]


class Platform:
    def __init__(self, folder):
        self.logs, self.home = folder / "logs", Home(folder / "home")

    def put(self, name, *lines, end="\n"):
        write(self.logs / name, *lines, end=end)
        return self

    def move(self, name, new_name):
        """A name that gains `.gz` is compressed."""
        old, new = self.logs / name, self.logs / new_name
        content = old.read_bytes()
        old.unlink()
        new.parent.mkdir(parents=True, exist_ok=True)
        is_packed = new.suffix == ".gz" and old.suffix != ".gz"
        new.write_bytes(gzip.compress(content) if is_packed else content)
        os.utime(new, (1e9, 1e9))
        return self

    def load(self, logs=None, **settings):
        """Like a night that is published, it takes the notices with it."""
        settings = Settings(**settings)
        with self.home.locked(), open_warehouse(self.home, settings) as warehouse:
            self.loaded = load_logs(str(logs or self.logs), warehouse, settings)
            warehouse.clear_notices()
        return self

    def withdraw(self, name, *numbers, undo=False):
        self.changed = set_withdrawn(self.home, name, not undo, Settings(), numbers)
        return self

    def versions(self, name):
        return list_versions(self.home, name, Settings())

    def stored(self, table):
        with duckdb.connect(self.home.warehouse) as warehouse:
            return len(warehouse.table(table))

    def timeline(self, **settings):
        with open_warehouse(self.home, Settings()) as warehouse:
            return Timeline(warehouse, Settings(**settings))

    def snapshot(self, night=NIGHT, **settings):
        """As one partition, with the platform's users, as the library would stage it."""
        settings = Settings(**settings, partition_rows=10**15)
        workers = InTurn(
            Job(logs=str(self.logs), home_path=self.home.root, settings=settings), None
        )
        with open_warehouse(self.home, settings):  # As a load would, it upgrades an old one.
            pass
        with TemporaryDirectory() as scratch:
            staged = completion_ratios(workers, stage(workers, night, Path(scratch)))
            platform, statement = staged.platform(), staged.note("statement").load("statement")
        (whole,) = platform.partitions
        cells = vars(whole.snapshot())
        cells |= {
            name: whole.scan(name).collect()
            for name in cells
            if "user" in getattr(cells[name], "columns", ())
        }
        return Staged(**cells | {"users": platform.users}, **vars(statement))

    def labels(self, night=NIGHT, **settings):
        snapshot = self.snapshot(night, **settings)
        return snapshot.values["label"].gather(snapshot.answers["value"]).to_list()

    def values(self, table, night=NIGHT):
        return values_in(self.snapshot(night), table)

    def counts(self, table):
        return tuple(each[table] for each in counts_in(self.snapshot()))


def counts_in(snapshot):
    counts = snapshot.counts
    return counts.rows_read, counts.rows_used, counts.rows_superseded, counts.rows_rejected


def values_in(snapshot, table):
    """The labels that count: by task, and for answers by task and user."""
    rows = getattr(snapshot, table)
    keys = snapshot.tasks["task_id"].gather(rows["task"])
    if table == "answers":
        keys = zip(keys, snapshot.users["user_id"].gather(rows["user"]), strict=True)
    return dict(zip(keys, snapshot.values["label"].gather(rows["value"]), strict=True))
