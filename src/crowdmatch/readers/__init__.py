"""Everything that turns a user's files or frames into typed rows."""

from crowdmatch.readers.batch import Batch
from crowdmatch.readers.frames import read_frame

__all__ = ["Batch", "read_frame"]
