"""What the trainer and the run folder ask of a network that writes text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from torch import Tensor

from isharah.core.text import Glosses
from isharah.models.recogniser import Recogniser, Sentence

PHOENIX_PIECES = 2_454  # the size of vocabulary at which a preset's parameters are counted
PIECE_ROWS = r"\.pieces|shared\.|embed_tokens|lm_head|final_logits_bias"  # names of weights with a row for each piece


class Source(NamedTuple):
    """What one sentence is translated from."""

    glosses: Glosses  # given or recognised
    states: Tensor | None = None  # [steps, width], from `Output`, if there is a clip


class Language(ABC):
    """The pieces that a translator writes in. It is made from training labels alone, and kept in the run."""

    pieces: list[str]

    @classmethod
    @abstractmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        """`code` is the dataset's language, such as ar."""

    @classmethod
    @abstractmethod
    def stand_in(cls) -> Self:
        """One of `PHOENIX_PIECES` pieces that needs no data, for counting parameters."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...


class Translator(Recogniser):
    """Its `Output` has `states`. One that knows no glosses has the blank as its only class."""

    language: Language
    beam: int

    def translate(self, sources: Sequence[Source]) -> list[str]:
        """A sentence's translation must not depend on the others."""
        raise NotImplementedError
