"""The SQL over each partition's staged rows: who finished what, and who chose what."""

from datetime import datetime

from crowdmatch.partitioning.partitions import Stored
from crowdmatch.recommending.preference_matrix import preference_matrix
from crowdmatch.settings import Settings
from crowdmatch.staging import Tables
from crowdmatch.staging.completions import count_completions
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step


@step("completion ratios")
def completion_ratios(workers: Workers, night: Night) -> Night:
    # The name of a staged entry covers as much of the night's date as matters to it.
    staged = (part.entries[0] for part in night.partitions)
    return night.mapped(workers, "completions", _completions, staged)


@step("preference matrix")
def build_preference_matrix(workers: Workers, night: Night) -> Night:
    return night.mapped(workers, "matrix", _matrix, (part.content for part in night.partitions))


def _completions(part: Stored, at: datetime, settings: Settings) -> Tables:
    return {"completions": count_completions(part.tables, at, settings)}


def _matrix(part: Stored, at: datetime, settings: Settings) -> Tables:
    return preference_matrix(part.snapshot(at), settings)
