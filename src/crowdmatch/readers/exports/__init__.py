"""Exports of labelling platforms, recognised by their columns.

Each module has `recognises` and `read`, and describes the work in its export. `work` turns that
into our tables. Adding a platform means one module and one entry in `PLATFORMS`.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

from crowdmatch.readers.blocks import Block
from crowdmatch.readers.exports import (
    crowdflower,
    forms,
    label_studio,
    label_studio_flat,
    mturk,
    prodigy,
    qualtrics,
    toloka,
    zooniverse,
)
from crowdmatch.readers.exports.fields import Fields
from crowdmatch.readers.parts import Part
from crowdmatch.readers.source import Source


class ExportReader(Protocol):
    def recognises(self, fields: Fields) -> bool: ...

    def read(self, blocks: Iterator[Block], source: Source) -> Iterator[Part]: ...


PLATFORMS: tuple[ExportReader, ...] = (
    mturk,
    toloka,
    crowdflower,
    zooniverse,
    label_studio,
    label_studio_flat,
    prodigy,
    qualtrics,
    forms,
)
PLAINLY_NAMED: tuple[ExportReader, ...] = (label_studio_flat, qualtrics)
"""A table of ours may have their headings too, and is then read as ours."""


def find_platform(headings: Sequence[str]) -> ExportReader | None:
    fields = Fields(headings)
    return next((platform for platform in PLATFORMS if platform.recognises(fields)), None)
