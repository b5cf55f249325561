"""A folder on a disk, a server, an object store or in an archive, reached through fsspec.

Every failure leaves as a `StorageError` without the URL's secrets. fsspec's `exists`, `isfile` and
`find` take a failure for "no" or "nothing", so they decide nothing here.
"""

import errno
import ftplib
import io
import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from crowdmatch.errors import (
    DISK_IS_FULL,
    CrowdmatchError,
    RefusedStorageError,
    StorageError,
    TransientStorageError,
)
from crowdmatch.redaction import public_name, redact

OBJECT_STORE = re.compile(r"(^|::)(s3a?|gc?s|abfss?|az|oss|oci|r2)://")
WITH_LOGIN = ("ftp", "sftp", "ssh", "smb")
UNKNOWN_SIZE = -1
# No log lies in these, so it is no fault that they are closed to us.
SYSTEM_FOLDER = re.compile(r"(^|/)(\.|lost\+found(/|$))")
REFUSALS = (
    *(FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError, ftplib.error_perm),
    *(ImportError, NotImplementedError, TypeError, ValueError, zipfile.BadZipFile),
)
TRY_LATER_STATUSES = (408, 429)


@dataclass(frozen=True)
class FileInfo:
    name: str
    """Its path within the folder, with forward slashes."""
    path: str
    size: int
    """`UNKNOWN_SIZE` where the listing does not say."""
    etag: str | None
    """An object store's own hash of the content."""


class Storage:
    """Threads may share it."""

    def __init__(self, location: str, doing: str = "list") -> None:
        from fsspec.implementations.local import LocalFileSystem

        self._location = location
        self.name = public_name(location)
        self.has_folders = not OBJECT_STORE.search(location)
        with self.trying(f"{doing} {self.name}"):
            self.system, self.root = _connect(location)
        self.is_local = isinstance(self.system, LocalFileSystem)
        # An FTP connection or an open archive serves one transfer at a time.
        self._turn = nullcontext() if self.system.async_impl else threading.Lock()

    @contextmanager
    def trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except CrowdmatchError:
            raise
        except Exception as error:
            # Not chained: a traceback would show the cause, and the URL in it.
            raise self._failure(action, error) from None

    def one_file(self) -> FileInfo | None:
        """The file that the location names, or None for a folder."""
        with self.trying(f"list {self.name}"):
            about = self.system.info(self.root)
        # To a web server everything is a file, and only a slash marks an index.
        if about["type"] == "directory" or self.root.endswith("/"):
            return None
        return _entry(public_name(self.root).rpartition("/")[2], self.root, about)

    def files(self) -> list[FileInfo]:
        """Every file in the folder, at any depth."""
        if self.has_folders:
            return list(self._walk(self.root, (Path(self.root).resolve(),)))
        with self.trying(f"list {self.name}"):  # A flat listing: one request for a thousand keys.
            found = self.system.find(self.root, detail=True)
        return [
            _entry(self._within(path), path, about)
            for path, about in found.items()
            if not path.endswith("/")  # Consoles mark a folder with an empty object.
        ]

    @contextmanager
    def open(self, file: FileInfo) -> Iterator[io.BufferedIOBase]:
        """A failure to fetch is raised as such, whatever a parser makes of it."""
        with self._turn:
            with self._reading(file):
                stream = _Watched(self.system.open(file.path, "rb"))
            try:
                with io.BufferedReader(stream) as buffered:
                    yield buffered
            finally:
                if stream.failure:
                    raise self._failure(f"read {file.name}", stream.failure) from None

    @contextmanager
    def local_copy(self, file: FileInfo) -> Iterator[Path]:
        """The file itself when it is local, or else a download that lasts for the block."""
        if self.is_local:
            with self._reading(file):
                Path(file.path).open("rb").close()
            yield Path(file.path)
            return
        with TemporaryDirectory(prefix="crowdmatch-") as folder:
            copy = Path(folder) / "download"
            with self._turn, self._reading(file):
                self.system.get_file(file.path, str(copy))
                if copy.stat().st_size < file.size:
                    raise EOFError("fewer bytes came than were listed")
            yield copy

    @contextmanager
    def _reading(self, file: FileInfo) -> Iterator[None]:
        with self.trying(f"read {file.name}"):
            try:
                yield
            except FileNotFoundError:
                if file.size == UNKNOWN_SIZE or self.name.startswith("http"):
                    raise
                # Most likely it is being rotated, and the next listing will have its new name.
                raise OSError("it went away after it was listed") from None

    def _walk(self, folder: str, entered: tuple[Path, ...]) -> Iterator[FileInfo]:
        """A link to a folder is followed, unless it leads back."""
        for about in self._list(folder):
            path = about["name"]
            if path.rstrip("/") == folder.rstrip("/"):
                continue
            if about["type"] == "directory":
                yield from self._walk(path, entered)
            elif not self.is_local:  # A server lists a link without its target's size.
                yield _entry(self._within(path), path, about if about["type"] == "file" else {})
            elif not about["islink"]:
                yield _entry(self._within(path), path, about)
            elif not Path(path).is_dir():  # A broken link must not pass for an empty file.
                yield _entry(self._within(path), path, about if Path(path).exists() else {})
            elif not any(_overlap(Path(path).resolve(), other) for other in entered):
                yield from self._walk(path, (*entered, Path(path).resolve()))

    def _list(self, folder: str) -> list[dict[str, Any]]:
        name = self._within(folder)
        with self.trying(f"list {name or self.name}"):
            try:
                listing: list[dict[str, Any]] = self.system.ls(folder, detail=True)
            except OSError:
                if SYSTEM_FOLDER.search(name):
                    return []
                raise
            # Over FTP, a listing that failed is returned as an empty one, but is not remembered.
            is_lost = self.system.protocol == "ftp" and folder not in self.system.dircache
            if is_lost and not SYSTEM_FOLDER.search(name):
                raise OSError("the server gave no listing")
        return listing

    def _within(self, path: str) -> str:
        return public_name(path.removeprefix(self.root)).strip("/")

    def _failure(self, action: str, error: BaseException) -> StorageError:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            return StorageError(DISK_IS_FULL)
        # fsspec reports any failure of a web server as a missing file.
        if isinstance(error, FileNotFoundError) and self.name.startswith("http"):
            error = error.__cause__ or error
        message = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if isinstance(error, FileNotFoundError) and not error.__cause__:
            message = "there is no such file or folder"
        reason = redact(message, self._location).partition("\n")[0].rstrip(".")
        failure = RefusedStorageError if _is_refusal(error) else TransientStorageError
        return failure(f"Cannot {action}: {reason}.")


class _Watched(io.RawIOBase):
    """A stream that remembers its failure."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            piece = self._stream.read(len(buffer))
        except Exception as error:
            self.failure = error
            raise
        buffer[: len(piece)] = piece
        return len(piece)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return int(self._stream.tell())

    def close(self) -> None:
        self._stream.close()
        super().close()


def _connect(location: str) -> tuple[Any, str]:
    """The file system and the path in it. A location may be a chain: `zip://logs::ftp://...`."""
    import fsspec

    # A cached instance would bring along the listings of an earlier try.
    fresh: dict[str, Any] = {"skip_instance_cache": True}
    options = dict(fresh)
    for link in location.split("::"):
        protocol, is_url, _ = link.partition("://")
        if is_url:
            options[protocol] = dict(fresh)
        if is_url and protocol in WITH_LOGIN and (url := urlsplit(link)).password:
            # fsspec would send `%40` as it stands.
            login = {"username": unquote(url.username or ""), "password": unquote(url.password)}
            options[protocol] |= login
            location = location.replace(url.netloc, url.netloc.rpartition("@")[2])
    system, root = fsspec.url_to_fs(location, **options)
    return system, root


def _is_refusal(error: BaseException) -> bool:
    """What is not known to be final is worth another try."""
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return 400 <= status < 500 and status not in TRY_LATER_STATUSES
    return isinstance(error, REFUSALS) or "Credentials" in type(error).__name__


def _entry(name: str, path: str, about: dict[str, Any]) -> FileInfo:
    size = UNKNOWN_SIZE if about.get("size") is None else int(about["size"])
    return FileInfo(name, path, size, about.get("ETag") or about.get("etag") or None)


def _overlap(folder: Path, other: Path) -> bool:
    return folder.is_relative_to(other) or other.is_relative_to(folder)
