"""The run folder: a model with all that it needs, and a record of what trained it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import torch
import xxhash

from isharah.core.errors import InputError
from isharah.core.files import atomic, write_file
from isharah.core.log import log
from isharah.core.stored import read_stored, write_stored
from isharah.models.base import Recogniser
from isharah.models.tokenisers.base import Tokeniser
from isharah.runs.info import FrameClassifier, RunInfo, Seen
from isharah.runs.tensors import read_tensors, write_tensors

MARKER = "run.json"
_SEEN, _WEIGHTS, _CHECKPOINT = "seen.json", "model.safetensors", "checkpoint.safetensors"
_TOKENISER, _FRAME_CLASSIFIER, _CARD = "language", "looks.safetensors", "README.md"
_NEW_CARD = "README.new.md"  # where the card goes when the user has written their own
_PREVIOUS = ".previous"  # the finished run that this one replaces, until this one has finished too
_LOGS = ("metrics.jsonl", "tensorboard", "dev.csv", "test.csv")
TO_PREDICT = (
    MARKER,
    _SEEN,
    _WEIGHTS,
    _FRAME_CLASSIFIER,
    f"{_TOKENISER}/*",
)  # patterns of the files that a finished run needs
CONTENTS = (MARKER, _SEEN, _WEIGHTS, _CHECKPOINT, _TOKENISER, _FRAME_CLASSIFIER, _CARD, _NEW_CARD, *_LOGS)


class Run:
    def __init__(self, path: Path) -> None:
        if not (path / MARKER).is_file():
            raise InputError(f"{path} is not a run folder. Make one with `isharah train`.")
        self.path = path
        self.info = read_stored(path / MARKER, RunInfo)
        self.weights_file = path / _WEIGHTS
        self.checkpoint_file = path / _CHECKPOINT

    @classmethod
    def create(cls, path: Path, info: RunInfo, seen: Seen, tokeniser: Tokeniser | None) -> "Run":
        """A run that is there already hands on any card that the user has edited."""
        old = None
        with suppress(InputError):
            old = cls(path).info
        with atomic(path) as draft:
            write_stored(draft / MARKER, info)
            write_stored(draft / _SEEN, seen, indent=-1)
            if tokeniser:
                tokeniser.save(draft / _TOKENISER)
            for card in (path / _CARD, path / _NEW_CARD):
                if card.is_file() and _card_digest(card.read_bytes()) != (old and old.card):
                    shutil.copy2(card, draft)
            if old and old.outcome:
                shutil.copytree(path, draft / _PREVIOUS, ignore=shutil.ignore_patterns(".*"))
        return cls(path)

    def digest(self) -> str:
        """Of the weights."""
        return xxhash.xxh3_128_hexdigest(self.weights_file.read_bytes())

    def seen(self) -> Seen:
        return read_stored(self.path / _SEEN, Seen)

    def tokeniser(self) -> Tokeniser | None:
        kind = self.info.preset.tokeniser
        return kind.load(self.path / _TOKENISER) if kind else None

    def frame_classifier(self) -> FrameClassifier | None:
        file = self.path / _FRAME_CLASSIFIER
        return (
            FrameClassifier(**{name: each.numpy().copy() for name, each in read_tensors(file).items()})
            if file.exists()
            else None
        )

    def finish(self, info: RunInfo, frame_classifier: FrameClassifier | None, card: str) -> None:
        digest = _card_digest(card.encode())
        files = (self.path / name for name in (_CARD, _NEW_CARD))
        if file := next(
            (each for each in files if not each.exists() or _card_digest(each.read_bytes()) == digest), None
        ):
            write_file(file, card)
        if file != self.path / _CARD:
            beside = f" This training's card is {file}." if file else ""
            log.warning(f"Kept {self.path / _CARD}, which may have your edits and describe earlier weights.{beside}")
        if frame_classifier:
            write_tensors(
                self.path / _FRAME_CLASSIFIER,
                {name: torch.from_numpy(each) for name, each in frame_classifier._asdict().items()},
            )
        self.info = msgspec.structs.replace(info, card=digest)
        write_stored(self.path / MARKER, self.info)
        self.checkpoint_file.unlink(missing_ok=True)
        shutil.rmtree(self.path / _PREVIOUS, ignore_errors=True)

    def load_network(self, network: Recogniser | None = None) -> Recogniser:
        """With the run's weights, ready to predict. It is built unless one is given."""
        if not self.weights_file.is_file():
            raise InputError(f"{self.path} has no weights yet. Run its `isharah train` command again to finish it.")
        network = self.info.build(self.tokeniser()) if network is None else network
        try:
            network.load_state_dict(read_tensors(self.weights_file))
        except RuntimeError:
            raise InputError(f"{self.weights_file} doesn't fit the model that {MARKER} describes.") from None
        return network.eval()


@contextmanager
def restoring(path: Path) -> Iterator[None]:
    """Put back the run that a training replaced, if that fails before it has saved anything to resume from."""
    previous = path / _PREVIOUS
    try:
        yield
    except BaseException:
        if previous.is_dir() and not (path / _CHECKPOINT).exists() and not Run(path).info.outcome:
            with atomic(path) as draft:
                shutil.copytree(previous, draft)
                for card in (path / _CARD, path / _NEW_CARD):  # which may have been edited since
                    if card.is_file():
                        shutil.copy2(card, draft)
            shutil.rmtree(previous)
            log.info(f"{path} holds the earlier run again.")
        raise


def _card_digest(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content.replace(b"\r\n", b"\n"))  # git may change the line ends
