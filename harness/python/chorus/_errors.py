"""What Chorus raises and warns with."""


class Error(Exception):
    """A failure of the machine, such as a full disk or a crashed worker; also `InputError`'s base.

    `cause` says what went wrong and where, and `remedy` what to do about it.
    """

    __module__ = "chorus"

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return self.cause if self.remedy is None else f"{self.cause}\n  help: {self.remedy}"


class InputError(Error, ValueError):
    """A file, an argument or a model is wrong, and you can fix it."""

    __module__ = "chorus"


class RunWarning(UserWarning):
    """Something that bears on a run's figures, such as leakage or skipped clips."""

    __module__ = "chorus"
