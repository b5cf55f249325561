"""The errors that are meant for a person to read."""


class CrowdmatchError(Exception):
    """A failure that one sentence explains. The command prints it without a traceback."""

    exit_status = 1


class InputError(CrowdmatchError, ValueError):
    """Bad input or settings. The message names the file, column, line or setting."""

    exit_status = 2
