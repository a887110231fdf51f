"""Text as people type it, made comparable."""

import re
import unicodedata
from pathlib import Path

from isharah.core.errors import InputError

Glosses = tuple[str, ...]
MOST_GLOSSES = 200  # in a sentence that is to be translated

# For the `regex` library: the scripts that are written without spaces between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"

# Control codes, soft hyphens, direction marks, zero-width spaces and stray byte-order marks. The joiners
# U+200C and U+200D stay, because they are part of Persian and Indic spelling.
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_ARABIC_MARKS = "".join(map(chr, (0x640, *range(0x64B, 0x656))))  # tatweel and short vowels
_SPELLING = str.maketrans("أإآٱؤئةىیک_", "ااااويهييك-", _ARABIC_MARKS)


def clean(text: str) -> str:
    """Composed letters, single plain spaces, nothing invisible. Spelling and case are left alone."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def counted(count: int, noun: str) -> str:
    """'1 clip' or '2,000 clips', for messages."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def split_glosses(label: str) -> Glosses:
    return tuple(clean(label).split())


def spelling_key(gloss: str) -> str:
    """Equal for spellings that people take for one gloss: case, joiners, hamza, ta marbuta and vowel marks."""
    return unicodedata.normalize("NFKC", gloss).casefold().translate(_SPELLING)


def decode(content: bytes, source: Path | str) -> str:
    """The text of a Unicode file. Code pages are refused: a wrong guess would garble labels unseen."""
    from charset_normalizer import from_bytes  # which `--help` has no need to wait for

    # Almost any bytes pass for UTF-16 without a byte-order mark, but real text in it has nulls, in every space.
    unmarked = ["utf_16_le", "utf_16_be"] * (b"\0" in content)
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32", *unmarked], threshold=1.0).best()
    if match is None:
        raise InputError(f"{source} is not UTF-8 or UTF-16 text. Save it as 'CSV UTF-8' or plain UTF-8.")
    return str(match)
