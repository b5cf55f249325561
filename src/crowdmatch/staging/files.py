"""Read logs straight into batches, for the commands that use no warehouse."""

from pathlib import Path

from crowdmatch.readers import Batch, KnownDates, LogFile, find_logs, read_file
from crowdmatch.settings import Settings
from crowdmatch.staging.stage import FileBatch


def read_logs(location: str | Path, settings: Settings, **extras: Path | None) -> list[FileBatch]:
    """Every batch of a logs folder, a URL or one file, then of a file for each table named."""
    files, dates = find_logs(str(location), settings).files, KnownDates()

    def read(file: LogFile) -> list[Batch]:
        with file.local_copy() as path:
            return list(read_file(path, file.name, file.table, settings, dates))

    found = {file.name: batches for file, batches in dates.read_all(read, files)}
    sources = [(file.name, batch) for file in files for batch in found[file.name]]
    for table, extra in extras.items():
        if extra is not None:
            batches = read_file(extra, extra.name, table, settings, dates)
            sources += [(extra.name, batch) for batch in batches]
    return sources
