"""Adding the tracker's keypoints to a dataset's videos."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from isharah.core.errors import InputError, about
from isharah.core.files import file_name
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses, Sample
from isharah.datasets.dataset import Dataset
from isharah.datasets.keypoints import POOR_HANDS, Entry
from isharah.datasets.originals import lost_videos

_SAVE_SECONDS = 30  # the most work that a kill loses


class Extraction(msgspec.Struct, frozen=True):
    """How an extraction went. Shares are percentages of frames, over old and new clips alike."""

    clips: int
    kept: int  # were already extracted
    frames: int
    hands: dict[str, float]
    poor: dict[str, float]  # clips that seldom show a hand, with the share of frames that do
    failed: dict[str, str]  # the cause for each


def extract_samples(
    dataset: Dataset, samples: Sequence[Sample], folder: Path | None = None, weights: Path | None = None
) -> Extraction:
    """Track those of `samples` that lack keypoints. `folder` is for previews."""
    store, layout = dataset.keypoints, dataset.keypoints.layout or ISHARAH86
    lost = lost_videos(dataset, samples)
    failed = {name: f"Clip {name}: {dataset.samples[name].video} {fault}." for name, fault in lost.items()}
    videos = {sample.id: sample.video for sample in samples if sample.video and sample.id not in lost}
    files = {name: folder / file_name(name, ".preview.mp4") for name in videos} if folder else {}
    previews = {name: file for name, file in files.items() if not file.exists()}
    due = {name: video for name, video in videos.items() if name not in store or name in previews}
    unsaved, saved = [], time.monotonic()
    from isharah.media.tracker.pool import track_videos

    try:
        for name, result in track_videos(due, weights, previews):
            if isinstance(result, InputError):
                failed[name] = str(result)
            elif name not in store:
                with about(f"The tracker's points can't join those in {dataset.path}"):
                    unsaved.append((name, Poses(result.poses.as_layout(layout), layout, result.fps)))
            if time.monotonic() - saved > _SAVE_SECONDS:
                store.add(unsaved)
                unsaved, saved = [], time.monotonic()
    finally:
        store.add(unsaved)
    entries = {name: store[name] for name in videos if name in store}
    return summarise_extraction(entries, layout.hands, len(videos) - len(due), failed)


def summarise_extraction(entries: dict[str, Entry], hands: list[str], kept: int, failed: dict[str, str]) -> Extraction:
    frames = sum(entry.frames for entry in entries.values())
    shares = {
        hand: 100 * sum(entry.hands[at] * entry.frames for entry in entries.values()) / max(frames, 1)
        for at, hand in enumerate(hands)
    }
    poor = {name: 100 * entry.any_hand for name, entry in entries.items() if entry.any_hand < POOR_HANDS}
    return Extraction(len(entries), kept, frames, shares, poor, failed)
