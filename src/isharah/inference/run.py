"""The run folder: a model with all that it needs, and a record of what trained it."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import torch
import xxhash
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from isharah.core.errors import InputError, gist
from isharah.core.extents import Extent
from isharah.core.files import Stored, StrPath, atomic, read_stored, write_file, write_stored
from isharah.core.layouts import Layout
from isharah.core.log import log
from isharah.core.text import Glosses
from isharah.datasets.sketches import Sketch
from isharah.inference.signs import UNCALIBRATED, Calibration
from isharah.inference.timing import Looks
from isharah.models import ISHARAH_2000, find_preset
from isharah.models.recogniser import Recogniser
from isharah.models.settings import Settings
from isharah.models.translator import Language

MARKER = "run.json"
_SEEN, _WEIGHTS, _CHECKPOINT = "seen.json", "model.safetensors", "checkpoint.safetensors"
_LANGUAGE, _LOOKS, _CARD = "language", "looks.safetensors", "README.md"
_NEW_CARD = "README.new.md"  # where the card goes when the user has written their own
_PREVIOUS = ".previous"  # the finished run that this one replaces, until this one has finished too
_LOGS = ("metrics.jsonl", "tensorboard", "dev.csv", "test.csv")
CONTENTS = (MARKER, _SEEN, _WEIGHTS, _CHECKPOINT, _LANGUAGE, _LOOKS, _CARD, _NEW_CARD, *_LOGS)


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that decides a training. A run resumes only under an equal recipe."""

    model: str
    settings: dict[str, Any]
    minutes: float | None  # if given, it replaces the settings' epochs
    seed: int
    data: str  # a digest of the clips and their labels
    init: str | None  # a digest of the weights that it started from


class RunInfo(Stored, frozen=True, kw_only=True):
    recipe: Recipe
    vocabulary: list[str]  # class 0 is the blank, so a gloss's class is its place here plus one
    layout: Layout | None  # None for a model that reads video
    fps: float | None  # of the training data
    version: str  # of isharah
    outcome: str | None = None  # how the weights were chosen; None until training has finished
    seconds: float | None = None  # that it took
    has_glosses: bool = True  # false for a translator that learnt from text alone; its vocabulary is then words
    signs_move: bool = False  # whether its training clips showed movement, so that a still clip holds no signing
    calibration: Calibration = UNCALIBRATED  # of confidences, fitted on dev
    card: str | None = None  # a digest of the model card as it was written, to tell whether it has been edited

    @property
    def settings(self) -> Settings:
        return find_preset(self.recipe.model).settings(ISHARAH_2000).with_changes(self.recipe.settings)

    @property
    def classes(self) -> dict[str, int]:
        return {gloss: at for at, gloss in enumerate(self.vocabulary, 1)}

    def build(self, language: Language | None) -> Recogniser:
        """The network, with fresh weights."""
        return find_preset(self.recipe.model).network(self.settings, self.vocabulary, self.layout, language)


class Seen(Stored, frozen=True):
    """What trained a run, and every run that it started from."""

    extents: set[Extent]
    sentences: set[Glosses]
    translations: set[tuple[Glosses, str]] = set()
    sketches: list[Sketch] = []
    dev_extents: set[Extent] = set()  # of the clips that chose the weights
    dev_sketches: list[Sketch] = []
    complete: bool = False  # false if one of those runs is from before sketches and dev clips were kept


class Run:
    def __init__(self, path: Path) -> None:
        if not (path / MARKER).is_file():
            raise InputError(f"{path} is not a run folder. Make one with `isharah train`.")
        self.path = path
        self.info = read_stored(path / MARKER, RunInfo)
        self.weights_file = path / _WEIGHTS
        self.checkpoint_file = path / _CHECKPOINT

    @classmethod
    def create(cls, path: Path, info: RunInfo, seen: Seen, language: Language | None) -> "Run":
        """A run that is there already hands on any card that the user has edited."""
        old = None
        with suppress(InputError):
            old = cls(path).info
        with atomic(path) as draft:
            write_stored(draft / MARKER, info)
            write_stored(draft / _SEEN, seen, indent=-1)
            if language:
                language.save(draft / _LANGUAGE)
            for card in (path / _CARD, path / _NEW_CARD):
                if card.is_file() and _card_digest(card.read_bytes()) != (old and old.card):
                    shutil.copy2(card, draft)
            if old and old.outcome:
                shutil.copytree(path, draft / _PREVIOUS, ignore=shutil.ignore_patterns(".*"))
        return cls(path)

    def seen(self) -> Seen:
        return read_stored(self.path / _SEEN, Seen)

    def language(self) -> Language | None:
        kind = find_preset(self.info.recipe.model).language
        return kind.load(self.path / _LANGUAGE) if kind else None

    def looks(self) -> Looks | None:
        file = self.path / _LOOKS
        return (
            Looks(**{name: each.numpy().copy() for name, each in read_tensors(file).items()}) if file.exists() else None
        )

    def finish(self, info: RunInfo, looks: Looks | None, card: str) -> None:
        digest = _card_digest(card.encode())
        files = (self.path / name for name in (_CARD, _NEW_CARD))
        if file := next(
            (each for each in files if not each.exists() or _card_digest(each.read_bytes()) == digest), None
        ):
            write_file(file, card)
        if file != self.path / _CARD:
            beside = f" This training's card is {file}." if file else ""
            log.warning(f"Kept {self.path / _CARD}, which may have your edits and describe earlier weights.{beside}")
        if looks:
            write_tensors(self.path / _LOOKS, {name: torch.from_numpy(each) for name, each in looks._asdict().items()})
        self.info = msgspec.structs.replace(info, card=digest)
        write_stored(self.path / MARKER, self.info)
        self.checkpoint_file.unlink(missing_ok=True)
        shutil.rmtree(self.path / _PREVIOUS, ignore_errors=True)

    def load_network(self) -> Recogniser:
        if not self.weights_file.is_file():
            raise InputError(f"{self.path} has no weights yet. Run its `isharah train` command again to finish it.")
        network = self.info.build(self.language())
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


def find_run(name: StrPath, hub: bool) -> Run:
    """A folder, or `hf:owner/model` on the Hugging Face hub.

    With `hub` the prefix may be left off, unless the name looks like a slip in a path: nothing is asked of it then.
    """
    path = Path(name)
    found = re.fullmatch(r"(hf:)?(\w[\w.-]*/\w[\w.-]*)", path.as_posix())
    if not found or path.exists() or (not found[1] and (not hub or path.parent.exists() or path.parts[0] == "runs")):
        return Run(path)
    from huggingface_hub import snapshot_download

    log.info(f"Fetching {found[2]} from the Hugging Face hub.")
    try:
        folder = snapshot_download(found[2], allow_patterns=[MARKER, _SEEN, _WEIGHTS, _LOOKS, f"{_LANGUAGE}/*"])
    except Exception as error:  # the hub's client and its HTTP library each have kinds of their own
        raise InputError(f"{found[2]} is not a run folder, and the hub didn't give it: {gist(error)}") from None
    if not Path(folder, MARKER).is_file():
        raise InputError(f"{found[2]} on the hub is not an isharah run: it has no {MARKER}.")
    return Run(Path(folder))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    uses = Counter(tensor.data_ptr() for tensor in tensors.values())  # safetensors refuses tied weights
    own = {name: each.detach().to("cpu", copy=uses[each.data_ptr()] > 1).contiguous() for name, each in tensors.items()}
    write_file(path, save(own))
