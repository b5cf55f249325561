"""Write a small file and read it back."""

import csv
import io
from dataclasses import dataclass

import polars as pl

from crowdmatch.readers import Batch, read_file, read_tables
from crowdmatch.readers.batch import NO_REJECTS
from crowdmatch.schemas import INPUTS
from crowdmatch.settings import Settings


@dataclass
class Read:
    batches: list

    def table(self, name):
        return pl.concat([b.rows for b in self.batches if b.table == name], how="diagonal")

    def rows(self, name, *columns):
        if not any(batch.table == name for batch in self.batches):
            return []
        return self.table(name).select(columns).rows()

    def column(self, name, table="answers"):
        return self.table(table)[name].to_list()

    @property
    def answers(self):
        return self.rows("answers", "task_id", "user_id", "value")

    @property
    def rejects(self):
        return [row for b in self.batches for row in b.rejects.select("line", "reason").rows()]

    @property
    def notes(self):
        return " ".join(note for batch in self.batches for note in batch.notes)


def read_path(path, table=None, **settings):
    return Read(list(read_file(path, path.name, table, Settings(**settings))))


def read_frame(frame, table, settings):
    empty = Batch(table, INPUTS[table].read_schema.to_frame(), NO_REJECTS)
    return next((b for b in read_tables(frame, table, settings) if b.table == table), empty)


def read_content(folder, content, name="answers.csv", table=None, **settings):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_path(path, table, **settings)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()
