"""What a translator and the run folder ask of a tokeniser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from isharah.core.records import Sentence

PHOENIX_TOKENS = 2_454  # the size of vocabulary at which a preset's parameters are counted

VOCABULARY_FILE = "pieces.json"  # saved runs have this name; its pieces are tokens


class Tokeniser(ABC):
    """The tokens that a translator writes in."""

    tokens: list[str]

    @classmethod
    @abstractmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        """`code` is the dataset's language, such as ar."""

    @classmethod
    @abstractmethod
    def placeholder(cls) -> Self:
        """One of `PHOENIX_TOKENS` tokens that needs no data, for counting parameters."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...
