"""Everything that turns a user's files or frames into typed rows.

A file passes three stages. Its format gives blocks of cells (`formats`), its layout sorts those
into our tables (`layouts`), and then the rows are typed and checked (`rows`).
"""

import numpy as np
import polars as pl

from crowdmatch.readers.batch import Batch
from crowdmatch.readers.date_order import KnownDates
from crowdmatch.readers.frames import read_tables
from crowdmatch.readers.listing import Listing, LogFile, find_logs
from crowdmatch.readers.log_file import read_file
from crowdmatch.readers.names import live_name, path_date, reading_order

__all__ = [
    "Batch",
    "KnownDates",
    "Listing",
    "LogFile",
    "find_logs",
    "live_name",
    "path_date",
    "read_file",
    "read_tables",
    "reading_order",
]

# Polars imports NumPy on first use, and fails if two threads get there together. So use it now.
pl.Series(np.zeros(1))
