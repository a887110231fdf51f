"""Text as people type it, made comparable."""

import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from isharah.core.errors import InputError

Glosses = tuple[str, ...]

# Direction marks, zero-width spaces and stray byte-order marks. The joiners U+200C and U+200D
# stay, because they are part of Persian and Indic spelling.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def clean(text: str) -> str:
    """Composed letters, single plain spaces, nothing invisible. Spelling and case are left alone."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def split_glosses(label: str) -> Glosses:
    return tuple(clean(label).split())


def decode(content: bytes, source: Path | str) -> str:
    """The text of a Unicode file. Code pages are refused: a wrong guess would garble labels unseen."""
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=1.0).best()
    if match is None:
        raise InputError(f"{source} is not UTF-8 or UTF-16 text. Save it as 'CSV UTF-8' or plain UTF-8.")
    return str(match)
