"""Finding each sample's keypoints, in files or pickles, and bringing them to one layout."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from isharah.core.errors import InputError, about, some
from isharah.core.extents import Extent
from isharah.core.keypoints import Layout
from isharah.core.layouts import HOLISTIC, ISHARAH86, OPENPOSE67, layout_with
from isharah.core.log import log, track
from isharah.core.records import Poses
from isharah.core.text import counted
from isharah.datasets.importers.isharah import numbered_clips
from isharah.datasets.importers.source import Media, Source, locate
from isharah.datasets.keypoints import digest_of
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.keypoint_pickle import KeypointPickle
from isharah.formats.layout_file import find_layout


def read_poses(source: Source, pickles: Sequence[Path]) -> Iterator[tuple[str, Poses]]:
    """Yield the keypoints of each sample that has any. What can't be read goes to `source.problems`."""
    pickled = _index_pickles(source, pickles)
    read_file = lru_cache(maxsize=1)(read_keypoint_file)  # a long recording holds many clips in a row
    in_files = {sample_id for sample_id, media in source.media.items() if media.pose}
    wanted = [sample_id for sample_id in source.samples if sample_id in in_files or sample_id in pickled]
    for sample_id in track(wanted, len(wanted), "Reading keypoints"):
        media = source.media.get(sample_id) or Media(sample_id)
        try:
            if media.pose:
                origin = locate(media.pose, source.folder)
                poses = read_file(origin)
            else:
                pickle, key = pickled[sample_id]
                origin, keypoints = pickle.path, pickle.read(key)
                if keypoints is None:
                    continue
                poses = Poses(keypoints)
            with about(origin):
                source.layout = source.layout or _layout_of(poses, source.folder)
                keypoints, fps = poses.as_layout(source.layout), poses.fps or source.fps
                # A clip is known by its values as the file has them, placeholders and all.
                given, cut_from = keypoints if poses.layout else poses.keypoints, None
                # Beside a video, a pickle holds the clip that the span cuts from that video.
                if (media.start, media.end) != (None, None) and (media.pose or not media.video):
                    cut_from = Extent(digest_of(given), *_span(media, len(keypoints), fps))
                    keypoints = keypoints[cut_from.first : cut_from.end]
                elif given is not keypoints:
                    cut_from = Extent(digest_of(given), 0, len(given))
        except InputError as error:
            source.problems.append(f"{media.where}: {error}")
        else:
            yield sample_id, Poses(keypoints, source.layout, fps, cut_from)


def _index_pickles(source: Source, paths: Sequence[Path]) -> dict[str, tuple[KeypointPickle, str]]:
    found: dict[str, tuple[KeypointPickle, str]] = {}
    for path in dict.fromkeys(paths):
        pickle = KeypointPickle(path)
        numbered = numbered_clips(source, path, pickle.ids)
        keys = {numbered.get(key, key): key for key in pickle.ids if numbered.get(key, key) in source.samples}
        if not keys:
            raise InputError(f"{path} has none of the labels' ids. Its keys are: {some(pickle.ids) or 'none'}.")
        if unused := len(pickle.ids) - len(keys):
            log.info(f"{path}: left out {counted(unused, 'clip')} that the labels don't list.")
        for sample_id, key in keys.items():
            earlier, earlier_key = found.setdefault(sample_id, (pickle, key))
            if earlier is not pickle and not _same(earlier, earlier_key, pickle, key):
                source.problems.append(f"{sample_id}: {earlier.path} and {path} have different keypoints for it")
    return found


def _same(first: KeypointPickle, first_key: str, second: KeypointPickle, second_key: str) -> bool:
    a, b = first.read(first_key), second.read(second_key)
    return a is b if a is None or b is None else a.tobytes() == b.tobytes()


def _layout_of(poses: Poses, folder: Path) -> Layout:
    """The layout of a dataset whose first clip this is, when the user names none."""
    if poses.layout:
        offered = set(poses.layout.points)
        return next(
            (known for known in (HOLISTIC, OPENPOSE67, ISHARAH86) if offered >= set(known.points)),
            poses.layout,
        )
    count, beside = poses.keypoints.shape[1], folder / "layout.toml"
    layout = find_layout(str(beside)) if beside.is_file() else layout_with(count)
    if layout is None:
        raise InputError(f"no built-in layout has {count} points; describe them in a file and name it with --layout")
    log.info(f"Taking the keypoints to have the layout {layout}; --layout chooses another.")
    return layout


def _span(media: Media, frames: int, fps: float | None) -> tuple[int, int]:
    if fps is None:
        raise InputError("start and end are in seconds, but the frame rate is unknown; give it with --fps")
    first, last = round((media.start or 0) * fps), frames if media.end is None else round(media.end * fps)
    if not first < min(last, frames) or last > frames + 1:
        raise InputError(f"the span is not within its {frames / fps:.2f} s")
    return first, min(last, frames)
