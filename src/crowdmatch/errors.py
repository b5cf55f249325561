"""The errors that are meant for a person to read."""

from crowdmatch.redaction import redact

DISK_IS_FULL = "The disk is full; free some space and run again."


class CrowdmatchError(Exception):
    """A failure that one sentence explains. The command prints it without a traceback."""

    exit_status = 1


class DamagedCacheError(CrowdmatchError):
    """A file in the cache is not as it was written."""


class InputError(CrowdmatchError, ValueError):
    """Bad input or settings. The message names the file, column, line or setting."""

    exit_status = 2


class StorageError(CrowdmatchError):
    """A disk, server or object store failed to list, give or take a file."""


class TransientStorageError(StorageError):
    """It may work on the next try."""


class RefusedStorageError(StorageError, InputError):
    """It will fail again: the place is not there, or the login or a permission is wrong."""


def describe(error: BaseException) -> str:
    """Any failure as one line, without secrets."""
    if isinstance(error, CrowdmatchError):
        return redact(str(error))
    if not isinstance(error, Exception):
        return "The job was told to stop."
    if "No space left on device" in str(error):  # DuckDB and Polars each have their own class.
        return DISK_IS_FULL
    first_line = str(error).strip().partition("\n")[0]
    return redact(f"{type(error).__name__}: {first_line}")
