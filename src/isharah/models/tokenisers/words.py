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
from isharah.models.tokenisers.base import PHOENIX_TOKENS, VOCABULARY_FILE, Tokeniser

END, UNKNOWN = 0, 1  # the first two tokens. END also starts a sentence, and pads

# Control characters, which cleaned text doesn't hold.
_JOINER = "\x1f"  # on the side of a token that touches its neighbour
_BACKSPACE = "\x1e"  # before a suffix that replaces the last letter
_CAPITAL = "\x1d" + _JOINER  # before a gloss that starts with a capital in the text

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{UNSPACED}]"
_PRETOKEN = regex.compile(rf"(?V1) ?(?:{_LETTER}+|\X)")  # a word or other character, with any space before it
_SINGLE_LETTER = regex.compile(rf"(?V1)[\p{{L}}--{UNSPACED}]")
_WORD = regex.compile(rf"(?V1){_LETTER}|{UNSPACED}")
_IMPLIED_JOIN = regex.compile(rf"(?V1)(?<={UNSPACED}\p{{M}}*) (?={UNSPACED})")
_MIN_COMMON_COUNT = 12  # a word in this many sentences is learnt whole
_LONGEST_AFFIX, _LONGEST_GLOSS = 4, 8  # in letters, and in pre-tokens
_STOP_WORD_FREQUENCY = 0.8  # a word in more than this share of the sentences is a stop word


class _Saved(Stored, frozen=True):
    pieces: list[str]  # the tokens, under the key that saved runs have
    common: list[str]


class WordTokeniser(Tokeniser):
    def __init__(self, tokens: list[str], common: Iterable[str]) -> None:
        self.tokens, self.common = tokens, set(common)
        self.ids = {token: at for at, token in enumerate(tokens)}

    @classmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        counts = Counter(
            word.strip() for text in {each.text for each in sentences} for word in set(_PRETOKEN.findall(text))
        )
        common = {word for word, count in counts.items() if count >= _MIN_COMMON_COUNT}
        tokens = {token for each in set(sentences) for token in tokenise(each.text, each.glosses, common)}
        stems = {stem for each in set(sentences) for stem in stems_of(each.glosses)}
        return cls(["\0end", "\0unknown", *sorted(tokens | stems)], common)

    @classmethod
    def placeholder(cls) -> Self:
        return cls(list(map(str, range(PHOENIX_TOKENS))), ())

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_stored(folder / VOCABULARY_FILE, _Saved)
        return cls(saved.pieces, saved.common)

    def save(self, folder: Path) -> None:
        write_stored(folder / VOCABULARY_FILE, _Saved(self.tokens, sorted(self.common)), indent=-1)


def stems_of(glosses: Glosses) -> list[str]:
    """The glosses as they would stand in text. A run of single letters is one fingerspelled word."""
    stems = []
    for is_fingerspelled, run in groupby(glosses, key=lambda gloss: bool(_SINGLE_LETTER.fullmatch(gloss))):
        words = [regex.sub("[-_]+", " ", gloss.lower()).strip() or gloss for gloss in run]
        stems += ["".join(words)] if is_fingerspelled else words
    return stems


def tokenise(text: str, glosses: Glosses, common: Collection[str]) -> list[str]:
    stems = sorted(set(stems_of(glosses)), key=lambda each: (-len(each), each))
    pretokens, at = _PRETOKEN.findall(text), 0
    tokens: list[str] = []
    while at < len(pretokens):
        ends = range(min(at + _LONGEST_GLOSS, len(pretokens)), at + 1, -1)
        end = next((end for end in ends if "".join(pretokens[at:end]).strip() in stems), at + 1)
        span = "".join(pretokens[at:end])
        split = _split_affixes(word := span.removeprefix(" "), stems, word in common)
        implied = at and _IMPLIED_JOIN.search(f"{pretokens[at - 1]} {word}")
        if implied and span != word:
            tokens.append(f"{_JOINER}\t{_JOINER}")  # a real space, where this script has none by default
        elif at and not implied and span == word:  # the joiner goes on punctuation, so that words keep one form
            if _WORD.match(word):
                tokens[-1] += _JOINER
            else:
                split[0] = _JOINER + split[0]
        tokens += split
        at = end
    return tokens


def detokenise(tokens: Iterable[str]) -> str:
    text = regex.sub(f" ?{_JOINER}[ {_JOINER}]*", "", _IMPLIED_JOIN.sub("", " ".join(tokens)))
    text = regex.sub(f"{_CAPITAL[0]}(.?)", lambda found: found[1].upper(), regex.sub(f".?{_BACKSPACE}", "", text))
    return " ".join(text.split())


def pseudo_glosses(texts: Sequence[str]) -> list[Glosses]:
    """What stands in for glosses where there are none: each text's words, less the stop words."""
    words = {text: [each.strip().lower() for each in _PRETOKEN.findall(text) if _WORD.search(each)] for text in texts}
    counts = Counter(word for own in words.values() for word in set(own))
    most = max(_STOP_WORD_FREQUENCY * len(words), _MIN_COMMON_COUNT)
    return [tuple(word for word in words[text] if counts[word] <= most) for text in texts]


def _split_affixes(word: str, stems: Sequence[str], is_common: bool) -> list[str]:
    lowered = word[0].lower() + word[1:]
    if lowered != word and lowered in stems and lowered[0].upper() == word[0]:
        return [_CAPITAL, lowered]
    if is_common or word in stems:
        return [word]
    for truncated in (False, True):
        for each in stems:
            prefix, found, suffix = word.partition(each[:-1] if truncated and len(each) > 3 else each)
            if len(found) >= max(2, len(word) / 3) and max(len(prefix), len(suffix)) <= _LONGEST_AFFIX:
                suffix = _BACKSPACE * (found != each) + suffix
                return [*[prefix + _JOINER] * bool(prefix), each, *[_JOINER + suffix] * bool(suffix)]
    return [word]
