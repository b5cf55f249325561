"""Read logs straight into batches, for the commands that use no warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import fsspec
from fsspec.implementations.local import LocalFileSystem

from crowdmatch.readers import find_logs, read_file
from crowdmatch.settings import Settings
from crowdmatch.staging.stage import Source


def read_logs(location: str | Path, settings: Settings, **extras: Path | None) -> list[Source]:
    """Every batch of a logs folder, a URL or one file, then of a file for each table named."""
    sources: list[Source] = []
    for file in find_logs(str(location), settings).files:
        with local_copy(file.url) as path:
            batches = read_file(path, file.name, file.table, settings)
            sources += [(file.name, batch) for batch in batches]
    for table, extra in extras.items():
        if extra is not None:
            batches = read_file(extra, extra.name, table, settings)
            sources += [(extra.name, batch) for batch in batches]
    return sources


@contextmanager
def local_copy(url: str) -> Iterator[Path]:
    """The file itself when it is local, or else a download that lasts for the block."""
    system, path = fsspec.url_to_fs(url)
    if isinstance(system, LocalFileSystem):
        yield Path(path)
        return
    with TemporaryDirectory(prefix="crowdmatch-") as folder:
        copy = Path(folder) / Path(path).name
        system.get_file(path, str(copy))
        yield copy
