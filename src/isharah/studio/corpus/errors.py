"""Refusals, which a page tells apart by kind and shows in its own language."""

from typing import NamedTuple

from isharah.core.errors import InputError


class Cause(NamedTuple):
    code: str  # the English text, with {names} for the values, which is the key in the pages' translations
    values: dict[str, str | int]


class RefusalError(InputError):
    """The code must be a literal, so that a test can find those that lack a translation."""

    def __init__(self, code: str, /, **values: str | int) -> None:
        super().__init__(code.format_map(values) if values else code)
        self.cause = Cause(code, values)


class MissingError(RefusalError):
    """There is no such thing, or none that this person may know of."""


class ForbiddenError(RefusalError):
    """The person's role or consent doesn't allow it."""


class ConflictError(RefusalError):
    """Someone else got there first."""


class TooLargeError(RefusalError):
    """Over a stated limit."""


class NotVideoError(InputError):
    """An upload arrived whole, but can't be played. The message is the video reader's."""


class DiskFullError(InputError):
    def __init__(self) -> None:
        super().__init__("The corpus's disk is full. Nothing saved earlier is lost. Free some space and try again.")
