"""The errors that are meant for a person to read."""


class CrowdmatchError(Exception):
    """A failure that one sentence explains. The command prints it without a traceback."""

    exit_status = 1


class InputError(CrowdmatchError, ValueError):
    """Bad input or settings. The message names the file, column, line or setting."""

    exit_status = 2


def describe(error: BaseException) -> str:
    """Any failure as one line."""
    if isinstance(error, CrowdmatchError):
        return str(error)
    if not isinstance(error, Exception):
        return "The job was told to stop."
    if "No space left on device" in str(error):  # DuckDB and Polars each have their own class.
        return "The disk is full; free some space and run again."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
