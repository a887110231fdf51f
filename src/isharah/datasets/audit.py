"""Faults and leaks in a dataset, found before they spoil a result."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from isharah.core.files import StrPath
from isharah.core.records import Sample
from isharah.core.text import counted, spelling_key
from isharah.ctc.labels import steps_needed
from isharah.datasets.copies import copies_within, groups_of
from isharah.datasets.dataset import Dataset, Protocol, load_dataset
from isharah.datasets.keypoints import POOR_HANDS
from isharah.datasets.originals import CHANGED, lost_videos
from isharah.datasets.protocols import IDENTITIES, Identity, shared, signer_key
from isharah.scoring.wer import folded

_FRAMES_PER_STEP = 4  # of the paper's recognisers
_LEVELS = ("error", "warning", "note")


class Finding(msgspec.Struct, frozen=True):
    level: Literal["error", "warning", "note"]  # an error is a leak between splits, or a lost clip
    check: str
    message: str
    items: list[str] = []  # all the ids, signers or glosses concerned
    protocol: str | None = None
    split: str | None = None
    value: float | None = None  # a percentage, where the finding is one


class Audit(msgspec.Struct, frozen=True):
    passed: bool
    findings: list[Finding]


def audit(dataset: StrPath | Dataset) -> Audit:
    """Check every protocol, clip and label. `passed` is false if a protocol leaks or a clip's video is lost."""
    dataset = load_dataset(dataset)
    protocols = {name: dataset.protocol(name) for name in dataset.protocols}
    copies = copies_within(dataset)
    findings = [*_cross_protocol_overlaps(protocols), *_videos(dataset), *_media(dataset, groups_of(copies, copies))]
    findings += _spellings(dataset)
    for name, protocol in protocols.items():
        splits = {split: dataset.pick(ids) for split, ids in protocol.splits.items()}
        findings += [*_leaks(name, protocol, splits, copies), *_coverage(name, splits)]
    findings.sort(key=lambda finding: _LEVELS.index(finding.level))
    return Audit(all(finding.level != "error" for finding in findings), findings)


def _videos(dataset: Dataset) -> Iterator[Finding]:
    lost = lost_videos(dataset, dataset.samples.values())
    stores = [dataset.keypoints, *dataset.frame_caches()] if lost else []
    changed = [name for name, fault in lost.items() if fault == CHANGED]
    missing = [name for name, fault in lost.items() if fault != CHANGED]
    if changed:
        yield Finding("error", "changed_video", f"{counted(len(changed), 'clip')} whose video has changed", changed)
    if gone := [name for name in missing if not any(name in store for store in stores)]:
        yield Finding("error", "missing_video", f"{counted(len(gone), 'clip')} whose video is missing", gone)
    if stored := [name for name in missing if any(name in store for store in stores)]:
        message = f"{counted(len(stored), 'clip')} whose video is missing, though its keypoints or frames are stored"
        yield Finding("warning", "missing_video", message, stored)


def _leaks(
    name: str, protocol: Protocol, splits: Mapping[str, list[Sample]], copies: Mapping[str, set[str]]
) -> Iterator[Finding]:
    groups = groups_of(copies, (sample.id for samples in splits.values() for sample in samples))
    group = {each: " = ".join(ids[:10]) for ids in groups for each in ids}
    identities: dict[str, Identity] = {
        "clip": lambda sample: sample.id,
        "recording": lambda sample: group.get(sample.id),
    }
    for what, identity in (identities | IDENTITIES[protocol.apart]).items():
        for (first, second), common in shared(splits, identity).items():
            overlap = f"{first} and {second} share {counted(len(common), what)}"
            message = f"It says that it keeps {protocol.apart} apart, but {overlap}"
            yield Finding("error", "leak", message, sorted(map(str, common)), name, second)


def _cross_protocol_overlaps(protocols: Mapping[str, Protocol]) -> Iterator[Finding]:
    trained = {name: set(protocol.train) for name, protocol in protocols.items()}
    for name, protocol in protocols.items():
        for split, ids in (("dev", protocol.dev), ("test", protocol.test)):
            counts = {other: len(train.intersection(ids)) for other, train in trained.items() if other != name}
            if crossed := [f"'{other}' trains on {count:,}" for other, count in counts.items() if count]:
                clips = counted(len(ids), f"{split} clip")
                message = f"Protocols cross: a run of another one can't be scored on its {clips}"
                yield Finding("warning", "crossing", message, crossed, name, split)


def _coverage(name: str, splits: Mapping[str, list[Sample]]) -> Iterator[Finding]:
    sentences = {sample.gloss for sample in splits.get("train", ())}
    vocabulary = {folded(gloss) for sentence in sentences for gloss in sentence}
    for split in ("dev", "test"):
        labels = [sample.gloss for sample in splits.get(split, ()) if sample.gloss]
        if not labels or not vocabulary:
            continue
        unknown = Counter(gloss for label in labels for gloss in label if folded(gloss) not in vocabulary)
        if unknown:
            floor = 100 * unknown.total() / sum(map(len, labels))
            lacking = counted(len(unknown), f"{split} gloss")
            message = f"Train lacks {lacking}, which puts a floor of {floor:.2f} under the {split} WER"
            commonest = [gloss for gloss, _ in unknown.most_common()]
            yield Finding("warning", "wer_floor", message, commonest, name, split, floor)
        seen = 100 * sum(label in sentences for label in labels) / len(labels)
        message = f"Train has the sentence of {seen:.1f}% of the {counted(len(labels), f'labelled {split} clip')}"
        yield Finding("note", "seen_sentences", message, [], name, split, seen)


def _media(dataset: Dataset, copies: list[list[str]]) -> Iterator[Finding]:
    samples = dataset.samples.values()
    frames = {sample.id: dataset.length(sample)[0] for sample in samples}
    if not any(frames.values()):
        yield Finding("note", "no_media", "The dataset is labels alone, without keypoints or video")
        return
    same = [" = ".join(ids) for ids in copies]
    conflicting = [" = ".join(ids) for ids in copies if len({each.gloss for each in dataset.pick(ids)} - {()}) > 1]
    bare = [each for each, count in frames.items() if not count]
    short = [each.id for each in samples if _is_too_short(each, frames[each.id])]
    lost = [each for each, entry in dataset.keypoints.items() if entry.any_hand < POOR_HANDS]
    for check, items, noun, fault in (
        ("duplicate_media", same, "group", "of clips with the same or nearly the same video or keypoints"),
        ("conflicting_labels", conflicting, "group", "of such copies with different glosses"),
        ("no_media", bare, "clip", "with neither keypoints nor video"),
        ("too_short", short, "clip", f"too short for the label, with under {_FRAMES_PER_STEP} frames a gloss"),
        ("lost_hands", lost, "clip", f"with a hand in under {POOR_HANDS:.0%} of the frames"),
    ):
        if items:
            yield Finding("warning", check, f"{counted(len(items), noun)} {fault}", items)


def _is_too_short(sample: Sample, frames: int | None) -> bool:
    return math.ceil(frames / _FRAMES_PER_STEP) < steps_needed(sample.gloss) if frames else False


def _spellings(dataset: Dataset) -> Iterator[Finding]:
    spellings = defaultdict(list)
    for gloss, count in Counter(gloss for sample in dataset.samples.values() for gloss in sample.gloss).most_common():
        spellings[spelling_key(gloss)].append(f"{gloss} ({count:,})")
    if variants := [" / ".join(forms) for forms in spellings.values() if len(forms) > 1]:
        message = f"There seem to be several spellings of {counted(len(variants), 'gloss')}"
        yield Finding("warning", "spelling_variants", message, variants)
    signers = defaultdict(list)
    for signer in sorted({sample.signer for sample in dataset.samples.values() if sample.signer}):
        signers[signer_key(signer)].append(signer)
    if variants := [" / ".join(forms) for forms in signers.values() if len(forms) > 1]:
        message = f"There seem to be several spellings of {counted(len(variants), 'signer')}, which would hide a leak"
        yield Finding("warning", "signer_variants", message, variants)
