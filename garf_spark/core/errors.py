"""The exceptions that a user can act on."""


class GarfError(Exception):
    """An error that the user can fix. The message is one line: the cause, then the remedy."""

    exit_status = 2


class TooManyChangesError(GarfError):
    """A run exceeded `max_changes`. It has written its audit table and report, but no cleaned table."""

    exit_status = 3
