"""The counts of the Isharah paper's Tables 2 and 3, for any dataset."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset
from isharah.scoring.translation import BY_CHARACTER, tokeniser_for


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
    text_unit: str = "word"  # or "character": what the text's lengths and vocabulary count


def text_unit(dataset: Dataset) -> str:
    """Text in a script without spaces is counted by the character, as it is scored."""
    return "character" if tokeniser_for(list(dataset.samples.values())) in BY_CHARACTER else "word"


def tokens_of(sample: Sample, unit: str) -> tuple[str, ...]:
    """Its glosses, or its text's words or characters."""
    if unit == "gloss":
        return sample.gloss
    words = (sample.text or "").split()
    return tuple("".join(words) if unit == "character" else words)


def describe_splits(dataset: Dataset, splits: Mapping[str, Sequence[Sample]]) -> dict[str, SplitStatistics]:
    unit = text_unit(dataset)
    gloss, text = _labels(splits, "gloss"), _labels(splits, unit)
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
            text_unit=unit,
        )
    return described


def _labels(splits: Mapping[str, Sequence[Sample]], unit: str) -> dict[str, LabelStatistics]:
    sentences = {split: {tokens_of(sample, unit) for sample in samples} - {()} for split, samples in splits.items()}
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
