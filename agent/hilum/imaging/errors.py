"""The two ways in which a series can fail to become a volume. Their messages are shown to users."""


class DeclinedError(Exception):
    """The series is sound, but is not a chest CT that can be analysed."""


class UnfinishedError(DeclinedError):
    """The series is declined as it stands, and more slices could change that."""


class UnreadableError(Exception):
    """A file is corrupt, truncated or past a limit."""


class LimitError(Exception):
    """The message completes "It is". Under `dicomfile.reading`, it becomes an `UnreadableError`."""
