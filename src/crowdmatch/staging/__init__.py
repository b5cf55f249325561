"""The rules that turn rows as read into a snapshot, for the job and the library alike."""

from crowdmatch.staging.files import read_logs
from crowdmatch.staging.platform import Partition, Platform, Tables
from crowdmatch.staging.snapshot import Snapshot
from crowdmatch.staging.stage import FileBatch, Staged, frame_sources, stage, stage_frames

__all__ = [
    "FileBatch",
    "Partition",
    "Platform",
    "Snapshot",
    "Staged",
    "Tables",
    "frame_sources",
    "read_logs",
    "stage",
    "stage_frames",
]
