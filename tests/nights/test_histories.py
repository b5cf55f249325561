"""Random histories of a logs folder, against a plain model of what should count."""

import gzip
import hashlib
import random
import shutil
from contextlib import suppress
from itertools import count, pairwise

import pytest

from crowdmatch.store import loading
from crowdmatch.store.database import Warehouse
from support.platform import Platform, counts_in, values_in

HEADERS = {
    "answers": "task_id,user_id,value,time",
    "events": "task_id,user_id,event,time",
    "gold": "task_id,value",
    "export": "HITId,WorkerId,Answer.pet,SubmitTime,AssignmentId,AssignmentStatus",
}
PETS = ("cat", "dog", "cow")
LOGS = ("answers", "events")
NIGHTS = 8


class Killed(BaseException):
    pass


class Model:
    """Every content that a load has seen, in order, and the rules as the manual gives them."""

    def __init__(self):
        self.contents, self.withdrawn, self.packed = {}, set(), {}
        self.current, self.grew_from, self.grew_past = set(), {}, {}

    def see(self, path):
        raw = path.read_bytes()
        text = (gzip.decompress(raw) if path.suffix == ".gz" else raw).decode()
        self.packed[hashlib.sha256(raw).hexdigest()] = text
        header, *lines = text.splitlines()
        if text not in self.contents:
            self.contents[text] = header, [tuple(line.split(",")) for line in lines]
            starts = (old for old in self.current if text.startswith(old) and self.contents[old][1])
            self.grew_from[text] = start = max(starts, key=len, default=None)
            self.grew_past[text] = set(self.grew_past.get(start, ()))
            while start in self.withdrawn:
                self.grew_past[text].add(start)
                start = self.grew_from[start]
        return text

    def rows(self, text):
        """Without those that came with a withdrawn content, past which the file only grew."""
        rows = set(self.contents[text][1])
        for old in self.grew_past[text] & self.withdrawn:
            kept = self.contents.get(self.grew_from[old], (None, []))[1]
            rows -= set(self.contents[old][1]) - set(kept)
        return [row for row in self.contents[text][1] if row in rows]

    def versions(self, kind):
        counting = (text for text in self.contents if text not in self.withdrawn)
        of_kind = (text for text in counting if self.contents[text][0] == HEADERS[kind])
        return list(filter(None, map(self.rows, of_kind)))

    def answers(self):
        rows = (
            row for kind in ("answers", "export") for rows in self.versions(kind) for row in rows
        )
        return {(task, user): pet for task, user, pet, *_ in rows if user not in self.rejected()}

    def rejected(self):
        return {row[1] for rows in self.versions("export") for row in rows if "Rejected" in row}

    def events(self):
        """The user of each. Rejected work is a `select` and a `skip`."""
        logged = {row[1] for rows in self.versions("events") for row in rows}
        return sorted([*logged, *self.rejected(), *self.rejected()])

    def gold(self):
        gold, before = {}, {}
        for now in map(dict, self.versions("gold")):
            kept, gone = before.keys() & now.keys(), before.keys() - now.keys()
            only_drops = now.keys() == kept and now.items() & before.items()
            if len(kept) > len(gone) or only_drops:
                gold = {task: value for task, value in gold.items() if task not in gone}
            gold, before = gold | now, now
        return gold


class Story:
    """No content but a bare header comes twice, so that its text names a version."""

    def __init__(self, folder, seed, monkeypatch):
        self.platform, self.model, self.monkeypatch = Platform(folder), Model(), monkeypatch
        self.random, self.numbers = random.Random(seed), count(1)
        self.live = {kind: [] for kind in HEADERS}

    def rows(self, kind):
        return [self.row(kind, next(self.numbers)) for _ in range(self.random.randint(1, 4))]

    def row(self, kind, number):
        pet, time = self.random.choice(PETS), f"2027-01-01T{number // 60:02}:{number % 60:02}:00"
        return {
            "answers": (f"t{number % 5}", f"u{number}", pet, self.random.choice([time, ""])),
            "events": (f"t{number % 5}", f"u{number}", "browse", time),
            "gold": (f"g{number}", pet),
            "export": (f"H{number % 5}", f"W{number}", pet, time, f"A{number}", "Submitted"),
        }[kind]

    def write(self, kind, rows, name=None):
        self.live[kind] = rows
        self.platform.put(name or f"{kind}.csv", HEADERS[kind], *map(",".join, rows))

    def files(self):
        paths = sorted(path for path in self.platform.logs.rglob("*") if path.is_file())
        return [str(path.relative_to(self.platform.logs)) for path in paths]

    def append(self):
        kind = self.random.choice([*LOGS, "gold"])
        self.write(kind, self.live[kind] + self.rows(kind))

    def overwrite(self):
        kind = self.random.choice([*LOGS, "gold"])
        self.write(kind, self.rows(kind))

    def truncate(self):
        kind = self.random.choice(LOGS)
        ends = sorted(self.random.randint(0, len(self.live[kind])) for _ in range(2))
        kept = self.live[kind][slice(*ends)]
        self.write(kind, kept and kept + self.rows(kind))

    def edit(self):
        kind = self.random.choice(["answers", "gold"])
        rows = [row for row in self.live[kind] if self.random.random() < 0.8]
        if rows:
            place, column = self.random.randrange(len(rows)), 2 if kind == "answers" else 1
            value = f"pet {next(self.numbers)}"
            rows[place] = (*rows[place][:column], value, *rows[place][column + 1 :])
            self.write(kind, rows)

    def rotate(self):
        kind = self.random.choice(LOGS)
        names = [f"{kind}.csv{ending}" for ending in ("", ".1", ".2.gz", ".3.gz")]
        for old, new in reversed(list(pairwise(names))):
            if old in self.files():
                self.platform.move(old, new)
        self.write(kind, self.rows(kind))

    def move(self):
        if names := [name for name in self.files() if name.startswith((*LOGS, "export"))]:
            name = self.random.choice(names)
            packed = self.random.choice(["", ".gz"]) * (not name.endswith(".gz"))
            self.platform.move(name, f"archive/{next(self.numbers):03}/{name}{packed}")
            if name in ("answers.csv", "events.csv"):
                self.live[name.removesuffix(".csv")] = []

    def export_again(self):
        rows = self.live["export"][self.random.randint(0, 2) :] + self.rows("export")
        self.random.shuffle(rows)
        rows[0] = (*rows[0][:-1], self.random.choice([rows[0][-1], "Rejected"]))
        self.write("export", rows, self.random.choice([None, f"export-{next(self.numbers)}.csv"]))

    def load(self):
        self.platform.load()
        self.model.current = {self.model.see(self.platform.logs / name) for name in self.files()}

    def kill(self):
        """The files are put back as they lay on disk at one of the load's writes."""
        home, writes, write = self.platform.home, count(), Warehouse.insert
        fatal, wreck = self.random.randrange(12), home.root.with_name("wreck")

        def insert(*arguments):
            write(*arguments)
            if next(writes) == fatal:
                shutil.copytree(home.root, wreck)
                raise Killed

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(loading, "COMMIT_SECONDS", self.random.choice([0, 60]))
            patch.setattr(Warehouse, "insert", insert)
            self.platform.load(threads=1)
        if wreck.exists():
            shutil.rmtree(home.root)
            wreck.rename(home.root)

    def withdraw(self):
        name = self.random.choice(self.files())
        versions, undo = self.platform.versions(name), self.random.random() < 0.3
        numbers = self.random.choice([[], [self.random.choice(versions).version]])
        changed = self.platform.withdraw(name, *numbers, undo=undo).changed
        texts = {self.model.packed[version.sha256] for version in changed}
        self.model.withdrawn = (
            self.model.withdrawn - texts if undo else self.model.withdrawn | texts
        )
        text = self.model.see(self.platform.logs / name)
        assert undo or numbers or text in self.model.withdrawn or text.count("\n") == 1

    def check(self):
        snapshot, model = self.platform.snapshot(), self.model
        assert values_in(snapshot, "answers") == model.answers()
        assert values_in(snapshot, "gold") == model.gold()
        users = snapshot.users["user_id"].gather(snapshot.events["user"])
        assert sorted(users) == model.events()
        read, used, superseded, rejected = counts_in(snapshot)
        expected = {"answers": model.answers(), "events": model.events(), "gold": model.gold()}
        for table, rows in expected.items():
            assert (used[table], rejected[table]) == (len(rows), 0)
        for table in read:
            assert superseded[table] >= 0
            assert read[table] == used[table] + superseded[table] + rejected[table]
        inputs = self.platform.timeline().inputs(snapshot.at.date())
        assert sum(file.rows for file in inputs) == sum(read.values())


@pytest.mark.parametrize("seed", range(5))
def test_what_counts_after_any_history(tmp_path, monkeypatch, seed):
    story = Story(tmp_path, seed, monkeypatch)
    changes = [story.append, story.overwrite, story.truncate, story.edit, story.rotate]
    changes += [story.move, story.export_again]
    for kind in HEADERS:
        story.write(kind, story.rows(kind))
    for _ in range(NIGHTS):
        for change in story.random.choices(changes, k=3):
            change()
        if story.random.random() < 0.3:
            story.kill()
        story.load()
        if story.random.random() < 0.4:
            story.withdraw()
        story.check()
