"""Text as whole words, except that a rare word which holds one of its sentence's glosses is that gloss inflected.

`البيت` beside the gloss `بيت` is a prefix and then the gloss, which a model can copy without knowing it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import regex

from isharah.core.records import Sentence
from isharah.core.stored import Stored, read_stored, write_stored
from isharah.core.text import UNSPACED, Glosses
from isharah.models.tokenisers.base import PHOENIX_TOKENS, Tokeniser

END, UNKNOWN = 0, 1  # the first two pieces. END also starts a sentence, and pads

# Control characters, which cleaned text doesn't hold.
_GLUE = "\x1f"  # on the side of a piece that touches its neighbour
_CLIP = "\x1e"  # before a suffix that replaces the last letter
_CAPITAL = "\x1d" + _GLUE  # before a gloss that starts with a capital in the text

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{UNSPACED}]"
_TOKEN = regex.compile(rf"(?V1) ?(?:{_LETTER}+|\X)")
_SINGLE_LETTER = regex.compile(rf"(?V1)[\p{{L}}--{UNSPACED}]")
_WORD = regex.compile(rf"(?V1){_LETTER}|{UNSPACED}")
_IMPLIED_JOIN = regex.compile(rf"(?V1)(?<={UNSPACED}\p{{M}}*) (?={UNSPACED})")
_COMMON = 12  # a word in this many sentences is learnt whole
_LONGEST_AFFIX, _LONGEST_GLOSS = 4, 8  # in letters, and in tokens
_UNINFORMATIVE = 0.8  # a word in this share of the sentences


class _Saved(Stored, frozen=True):
    pieces: list[str]
    common: list[str]


class WordTokeniser(Tokeniser):
    def __init__(self, pieces: list[str], common: Iterable[str]) -> None:
        self.tokens, self.common = pieces, set(common)
        self.ids = {piece: at for at, piece in enumerate(pieces)}

    @classmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        counts = Counter(
            token.strip() for text in {each.text for each in sentences} for token in set(_TOKEN.findall(text))
        )
        common = {word for word, count in counts.items() if count >= _COMMON}
        pieces = {piece for each in set(sentences) for piece in spell(each.text, each.glosses, common)}
        stems = {stem for each in set(sentences) for stem in stems_of(each.glosses)}
        return cls(["\0end", "\0unknown", *sorted(pieces | stems)], common)

    @classmethod
    def placeholder(cls) -> Self:
        return cls(list(map(str, range(PHOENIX_TOKENS))), ())

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_stored(folder / "pieces.json", _Saved)
        return cls(saved.pieces, saved.common)

    def save(self, folder: Path) -> None:
        write_stored(folder / "pieces.json", _Saved(self.tokens, sorted(self.common)), indent=-1)


def stems_of(glosses: Glosses) -> list[str]:
    """The glosses as they would stand in text. A run of single letters is one fingerspelled word."""
    stems = []
    for is_spelt, run in groupby(glosses, key=lambda gloss: bool(_SINGLE_LETTER.fullmatch(gloss))):
        words = [regex.sub("[-_]+", " ", gloss.lower()).strip() or gloss for gloss in run]
        stems += ["".join(words)] if is_spelt else words
    return stems


def spell(text: str, glosses: Glosses, common: Collection[str]) -> list[str]:
    stems = sorted(set(stems_of(glosses)), key=lambda each: (-len(each), each))
    tokens, at = _TOKEN.findall(text), 0
    pieces: list[str] = []
    while at < len(tokens):
        ends = range(min(at + _LONGEST_GLOSS, len(tokens)), at + 1, -1)
        end = next((end for end in ends if "".join(tokens[at:end]).strip() in stems), at + 1)
        token = "".join(tokens[at:end])
        own = _inflected(word := token.removeprefix(" "), stems, word in common)
        implied = at and _IMPLIED_JOIN.search(f"{tokens[at - 1]} {word}")
        if implied and token != word:
            pieces.append(f"{_GLUE}\t{_GLUE}")  # a real space, where this script has none by default
        elif at and not implied and token == word:  # the glue goes on punctuation, so that words keep one form
            if _WORD.match(word):
                pieces[-1] += _GLUE
            else:
                own[0] = _GLUE + own[0]
        pieces += own
        at = end
    return pieces


def join(pieces: Iterable[str]) -> str:
    text = regex.sub(f" ?{_GLUE}[ {_GLUE}]*", "", _IMPLIED_JOIN.sub("", " ".join(pieces)))
    text = regex.sub(f"{_CAPITAL[0]}(.?)", lambda found: found[1].upper(), regex.sub(f".?{_CLIP}", "", text))
    return " ".join(text.split())


def pseudo_glosses(texts: Sequence[str]) -> list[Glosses]:
    """What stands in for glosses where there are none: each text's words, less those that nearly all texts have."""
    words = {text: [each.strip().lower() for each in _TOKEN.findall(text) if _WORD.search(each)] for text in texts}
    counts = Counter(word for own in words.values() for word in set(own))
    most = max(_UNINFORMATIVE * len(words), _COMMON)
    return [tuple(word for word in words[text] if counts[word] <= most) for text in texts]


def _inflected(word: str, stems: Sequence[str], is_common: bool) -> list[str]:
    lowered = word[0].lower() + word[1:]
    if lowered != word and lowered in stems and lowered[0].upper() == word[0]:
        return [_CAPITAL, lowered]
    if is_common or word in stems:
        return [word]
    for clipped in (False, True):
        for each in stems:
            prefix, found, suffix = word.partition(each[:-1] if clipped and len(each) > 3 else each)
            if len(found) >= max(2, len(word) / 3) and max(len(prefix), len(suffix)) <= _LONGEST_AFFIX:
                suffix = _CLIP * (found != each) + suffix
                return [*[prefix + _GLUE] * bool(prefix), each, *[_GLUE + suffix] * bool(suffix)]
    return [word]
