"""The counts of the Isharah paper's Tables 2 and 3, for any dataset."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import msgspec

from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset

Sentence = tuple[str, ...]


class LabelStatistics(msgspec.Struct, frozen=True):
    sentences: int  # distinct label strings
    mean_length: float  # over those, not over clips
    vocabulary: int
    singletons: float | None  # percent of the vocabulary that occurs once in the distinct sentences; not dev or test
    oov: float | None  # percent of the vocabulary that train lacks; dev and test only


class SplitStatistics(msgspec.Struct, frozen=True):
    clips: int
    signers: int | None
    frames: int | None  # of the clips that have keypoints or video
    hours: float | None  # None unless all of those have a known frame rate
    gloss: LabelStatistics | None
    text: LabelStatistics | None


def words_of(sample: Sample, language: str | None) -> Sentence:
    """The written text's words, or its characters in a language that has no spaces."""
    text = sample.text or ""
    unspaced = (language or "").lower().split("-")[0].split("_")[0] in ("zh", "ja")
    return tuple(text.replace(" ", "") if unspaced else text.split())


def describe_splits(dataset: Dataset, splits: Mapping[str, Sequence[Sample]]) -> dict[str, SplitStatistics]:
    gloss = _labels(splits, lambda sample: sample.gloss)
    text = _labels(splits, lambda sample: words_of(sample, dataset.language))
    described = {}
    for split, samples in splits.items():
        lengths = [(frames, fps) for frames, fps in map(dataset.length, samples) if frames]
        timed = [frames / fps for frames, fps in lengths if fps]
        described[split] = SplitStatistics(
            clips=len(samples),
            signers=len({sample.signer for sample in samples} - {None}) or None,
            frames=sum(frames for frames, _ in lengths) or None,
            hours=sum(timed) / 3600 if timed and len(timed) == len(lengths) else None,
            gloss=gloss.get(split),
            text=text.get(split),
        )
    return described


def _labels(splits: Mapping[str, Sequence[Sample]], label: Callable[[Sample], Sentence]) -> dict[str, LabelStatistics]:
    sentences = {split: set(map(label, samples)) - {()} for split, samples in splits.items()}
    counts = {split: Counter(word for sentence in own for word in sentence) for split, own in sentences.items()}
    described = {}
    for split, words in counts.items():
        if words:
            held_out, trained = split in ("dev", "test"), counts.get("train")
            described[split] = LabelStatistics(
                sentences=len(sentences[split]),
                mean_length=words.total() / len(sentences[split]),
                vocabulary=len(words),
                singletons=None if held_out else 100 * list(words.values()).count(1) / len(words),
                oov=100 * len(words.keys() - trained.keys()) / len(words) if held_out and trained else None,
            )
    return described
