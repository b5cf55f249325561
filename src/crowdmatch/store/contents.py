"""What a listed file holds, as hashes. They are the same however it is named or compressed."""

import hashlib
import shutil
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from crowdmatch.errors import CrowdmatchError, RefusedStorageError
from crowdmatch.readers import LogFile
from crowdmatch.readers.formats import DAMAGE, UNPACKERS
from crowdmatch.readers.listing import stamp
from crowdmatch.readers.names import compression_of
from crowdmatch.store.versions import Version

# A file counts as finished once it has lain untouched for this long.
QUIET_SECONDS = 2.0
PIECE_BYTES = 2**20
UNREADABLE = ""


class StillWritingError(CrowdmatchError):
    """A file changed while it was read. It may well be finished on the next try."""


class Downloads(ExitStack):
    """Copies wait on disk while all are compared. Past half the room, they are fetched twice."""

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[str, Path] = {}
        self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._lock = threading.Lock()

    @contextmanager
    def path(self, file: LogFile) -> Iterator[Path]:
        if file.storage.is_local:
            with file.local_copy() as path:
                yield path
            return
        with ExitStack() as copy:
            path = self._paths.get(file.name) or copy.enter_context(file.local_copy())
            with self._lock:
                size = path.stat().st_size
                if file.name not in self._paths and size <= self._room:
                    self._paths[file.name], self._room = path, self._room - size
                    self.push(copy.pop_all())
            yield path


class Content:
    def __init__(self, file: LogFile, downloads: Downloads, known: Version | None = None) -> None:
        """`known` is the version that its ETag shows it to be."""
        self.file, self._downloads = file, downloads
        self._stamp = file.etag
        self.sha256, self.bytes = (known.sha256, known.bytes) if known else self._hashed()
        self.unpacked_sha256, self.unpacked_bytes = self.sha256, self.bytes
        self.starts: set[str] = set()

    def unpack(self, sizes: Collection[int]) -> None:
        """Hash the unpacked bytes, and into `starts`, their start at each of these sizes."""
        compression = compression_of(self.file.name)
        stops = sorted((size for size in sizes if compression or size < self.bytes), reverse=True)
        if self.sha256 == UNREADABLE or not (compression or stops):
            return
        digest, done = hashlib.sha256(), 0
        # The reader says what is wrong with a damaged file.
        with self._downloads.path(self.file) as path, path.open("rb") as raw, suppress(*DAMAGE):
            stream = UNPACKERS[compression](raw) if compression else raw
            while compression or stops:
                if stops and stops[-1] == done:
                    self.starts.add(digest.hexdigest())
                    stops.pop()
                    continue
                piece = stream.read(min(PIECE_BYTES, stops[-1] - done) if stops else PIECE_BYTES)
                if not piece:
                    self.unpacked_sha256, self.unpacked_bytes = digest.hexdigest(), done
                    break
                digest.update(piece)
                done += len(piece)

    def is_same_as(self, version: Version) -> bool:
        return self.sha256 == version.sha256 or self.unpacked_sha256 == version.unpacked_sha256

    def extends(self, version: Version) -> bool:
        return self.is_same_as(version) or version.unpacked_sha256 in self.starts

    @contextmanager
    def steady(self) -> Iterator[Path]:
        """The file as it was hashed, or else an error at the end of the block."""
        with self._downloads.path(self.file) as path:
            try:
                yield path
            finally:
                if not self._is_untouched(path):
                    raise StillWritingError(
                        f"{self.file.name} is still being written; run again when it is finished."
                    )

    def _is_untouched(self, path: Path) -> bool:
        if not self.file.storage.is_local:
            return _sha256(path) == self.sha256
        age = time.time() - path.stat().st_mtime
        if 0 <= age < QUIET_SECONDS:
            time.sleep(QUIET_SECONDS - age)
        return stamp(path.stat()) == self._stamp

    def _hashed(self) -> tuple[str, int]:
        try:
            with self._downloads.path(self.file) as path:
                facts = path.stat()
                self._stamp = stamp(facts)
                return _sha256(path), facts.st_size
        except RefusedStorageError:  # It fails when it is read, unless it was withdrawn.
            return UNREADABLE, 0


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
