"""Kinds of refusal that a page tells apart."""

from isharah.core.errors import InputError


class MissingError(InputError):
    """There is no such thing, or none that this person may know of."""


class ForbiddenError(InputError):
    """The person's role or consent doesn't allow it."""


class ConflictError(InputError):
    """Someone else got there first."""


class TooLargeError(InputError):
    """Over a stated limit."""


class NotVideoError(InputError):
    """An upload arrived whole, but can't be played."""


class DiskFullError(InputError):
    def __init__(self) -> None:
        super().__init__("The corpus's disk is full. Nothing saved earlier is lost. Free some space and try again.")
