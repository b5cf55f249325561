"""Everything that turns a user's files or frames into typed rows.

A file passes three stages. Its format gives blocks of cells (`formats`), its layout sorts those
into our tables (`layouts`), and then the rows are typed and checked (`rows`).
"""

from crowdmatch.readers.batch import Batch
from crowdmatch.readers.files import read_file
from crowdmatch.readers.frames import read_frame
from crowdmatch.readers.listing import Listing, LogFile, find_logs, path_date

__all__ = ["Batch", "Listing", "LogFile", "find_logs", "path_date", "read_file", "read_frame"]
