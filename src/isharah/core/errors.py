"""The one error that stands for a user's mistake."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can put right. The message names the file, the row and the cause."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """'a, b, c and 7 more', for a message about many things."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def gist(error: Exception) -> str:
    """The start of a library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200]


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that isn't among the choices."""
    options = list(choices)
    by_case = {option.casefold(): option for option in options}
    close = get_close_matches(name.casefold(), by_case, n=1)
    hint = f" Did you mean '{by_case[close[0]]}'?" if close else ""
    return InputError(f"Unknown {kind} '{name}'.{hint} Choices: {some(options, 24) or 'none'}.")


def raise_all(source: object, problems: Sequence[str]) -> None:
    """Report every problem of one input together, so that they can be mended in one go."""
    if len(problems) == 1:
        raise InputError(f"{source}: {problems[0]}")
    if problems:
        raise InputError("\n  ".join([f"{source}: {len(problems):,} problems", *sorted(problems, key=_row)]))


def _row(problem: str) -> int:
    return int(match[1]) if (match := re.match(r"row (\d+)", problem)) else 0


@contextmanager
def about(source: object) -> Iterator[None]:
    """Name the file or clip in an error raised by code that doesn't know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
