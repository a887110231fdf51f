"""Finding clips by their labels."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from isharah.core.records import SPLITS, Sample
from isharah.core.text import clean, spelling_key
from isharah.datasets.dataset import Dataset

Field = Literal["any", "gloss", "text"]
Rows = NDArray[np.intp]  # positions among a dataset's samples

_QUOTES = '"“”„«»'
_PHRASE = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]")
_PUNCTUATION = _QUOTES + ".,;:!?()،؛؟。、।၊။"
_FORGIVEN = str.maketrans(
    {
        **dict.fromkeys(_PUNCTUATION, " "),
        **dict.fromkeys("\u200c\u200d\u0670"),  # the joiners, and the dagger alef
        **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},  # Arabic and Persian
    }
)


class SearchIndex:
    def __init__(self, dataset: Dataset) -> None:
        samples = list(dataset.samples.values())
        self.signers = sorted({sample.signer for sample in samples if sample.signer}, key=_in_natural_order)
        self.splits = {
            protocol: {name: split for split, ids in dataset.protocol(protocol).splits.items() for name in ids}
            for protocol in dataset.protocols
        }
        self._signer_of = np.array([sample.signer for sample in samples], object)
        self._split_of = {
            protocol: np.array([splits.get(sample.id, "") for sample in samples], object)
            for protocol, splits in self.splits.items()
        }
        glosses = [_words(" ".join(sample.gloss)) for sample in samples]
        texts = [_words(sample.text or "") for sample in samples]
        every = ["\n".join(fields) for fields in zip(glosses, texts, map(_other_words, samples), strict=True)]
        self._words: dict[Field, list[str]] = {"gloss": glosses, "text": texts, "any": every}
        self.protocols = {
            protocol: [split for split in SPLITS if split in own] for protocol, own in self._split_of.items()
        }

    def find(self, query: str, field: Field, signer: str, protocol: str, split: str) -> Rows:
        """The clips that hold every word of the query. Those that hold each as a whole word come first.

        Words in quotes must be whole, and in that order. An empty signer or split stands for any.
        """
        words = self._words[field]
        chosen = np.ones(len(words), bool)
        if signer:
            chosen &= self._signer_of == signer
        if split:
            chosen &= self._split_of.get(protocol) == np.array(split, object)
        phrases = {phrase for phrase in map(_words, _PHRASE.findall(query)) if phrase.strip()}
        parts = set(_words(_PHRASE.sub(" ", query)).split())
        found = _holding(words, np.flatnonzero(chosen).tolist(), phrases | parts)
        whole = _holding(words, found, {f" {part} " for part in parts})
        rows, first = np.array(found, np.intp), np.array(whole, np.intp)
        return np.concatenate([first, np.setdiff1d(rows, first, assume_unique=True)])


def _holding(words: list[str], rows: list[int], terms: set[str]) -> list[int]:
    for term in sorted(terms, key=len, reverse=True):  # the longest leaves the fewest
        rows = [row for row in rows if term in words[row]]
    return rows


def _words(text: str) -> str:
    """In one spelling, with a space on each side of every word."""
    return f" {' '.join(spelling_key(clean(text)).translate(_FORGIVEN).split())} "


def _other_words(sample: Sample) -> str:
    return _words(" ".join(filter(None, (sample.id, sample.source_id, sample.signer, *sample.attributes.values()))))


def _in_natural_order(name: str) -> list[tuple[int, str]]:
    """s2 before s10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name.casefold())]
