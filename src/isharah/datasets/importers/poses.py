"""Finding each sample's keypoints, in files or pickles, and bringing them to one layout."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from isharah.core.errors import InputError, about, some
from isharah.core.extents import Extent
from isharah.core.keypoints import Layout
from isharah.core.layouts import HOLISTIC, ISHARAH86, LAYOUTS, OPENPOSE67, layout_of
from isharah.core.log import log, track
from isharah.core.records import Poses
from isharah.core.text import counted
from isharah.datasets.importers.isharah import numbered_clips
from isharah.datasets.importers.source import Media, Source, locate
from isharah.datasets.keypoints import digest_of
from isharah.formats.keypoint_file import KeypointFile
from isharah.formats.keypoint_pickle import KeypointPickle
from isharah.formats.layout_file import find_layout


def read_poses(source: Source, pickles: Sequence[Path]) -> Iterator[tuple[str, Poses]]:
    """Yield the keypoints of each sample that has any. What can't be read goes to `source.problems`."""
    pickled, conform = _index_pickles(source, pickles), _OneLayout(source)
    for sample_id, media, origin, given in _given(source, pickled):
        try:
            with about(origin):
                poses, fps, cut_from = conform(given, origin), given.fps or source.fps, None
                # A clip is known by its values as the file has them, placeholders and all.
                is_own = not given.layout and given.keypoints.shape == poses.keypoints.shape
                values = given.keypoints if is_own else poses.keypoints
                # Beside a video, a pickle holds the clip that the span cuts from that video.
                if (media.start, media.end) != (None, None) and (media.pose or not media.video):
                    cut_from = Extent(digest_of(values), *_span(media, len(poses), fps))
                    poses = poses[cut_from.first : cut_from.end]
                elif values is not poses.keypoints:
                    cut_from = Extent(digest_of(values), 0, len(values))
        except InputError as error:
            source.problems.append(f"{media.where}: {error}")
        else:
            yield sample_id, Poses(poses.keypoints, poses.layout, fps, cut_from)


def _given(
    source: Source, pickled: Mapping[str, tuple[KeypointPickle, str]]
) -> Iterator[tuple[str, Media, Path, Poses]]:
    """Each sample's keypoints as its file has them. A file is opened once, however many clips it holds."""
    groups: dict[str | tuple[str], list[str]] = {}
    for sample_id in source.samples:
        if (media := source.media.get(sample_id)) and media.pose:
            groups.setdefault(media.pose, []).append(sample_id)
        elif sample_id in pickled:
            groups[sample_id,] = [sample_id]
    for cell, ids in track(groups.items(), len(groups), "Reading keypoints"):
        file = None
        for sample_id in ids:
            media = source.media.get(sample_id) or Media(sample_id)
            try:
                if isinstance(cell, str):
                    file = file or KeypointFile(locate(cell, source.folder))
                    yield sample_id, media, file.path, file.read(source.samples[sample_id].original_id, len(ids) == 1)
                elif (poses := pickled[sample_id][0].read(pickled[sample_id][1])) is not None:
                    yield sample_id, media, pickled[sample_id][0].path, poses
            except InputError as error:
                source.problems.append(f"{media.where}: {error}")


class _OneLayout:
    """Brings clips to the layout that was asked for, or else to the first clip's."""

    def __init__(self, source: Source) -> None:
        self._source, self._is_chosen = source, source.layout is not None
        self._last: Layout | None = None  # that was found to suit
        self._warned: set[str] = set()

    def __call__(self, poses: Poses, origin: Path) -> Poses:
        layout = self._source.layout = self._source.layout or _layout_of(poses, self._source.folder)
        named = poses.named(layout)
        assert named.layout is not None
        if named.layout is layout:
            return named
        if not self._is_chosen and (not poses.layout or None in layout.places_in(named.layout)):
            raise InputError(
                f"it has {len(named.layout)} points a frame, but the layout is {layout}. "
                "To mix layouts, choose the dataset's with --layout"
            )
        keypoints = named.as_layout(layout)
        if named.layout is not self._last:
            self._last = named.layout
            if losses := layout.losses_from(named.layout):
                self._warn(origin, f"lacks {' and '.join(losses)}, which the layout {layout} has")
            elif not self._is_chosen and len(_layout_of(named, origin)) > len(layout):
                self._warn(origin, f"has points that the first clip's layout {layout} drops; --layout chooses")
        return Poses(keypoints, layout)

    def _warn(self, origin: Path, fault: str) -> None:
        if fault not in self._warned:
            self._warned.add(fault)
            log.warning(f"{origin} {fault}.")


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
    return a is b if a is None or b is None else a.keypoints.tobytes() == b.keypoints.tobytes()


def _layout_of(poses: Poses, folder: Path) -> Layout:
    """The layout of a dataset whose first clip this is, when the user names none."""
    if poses.layout in LAYOUTS.values():
        return cast(Layout, poses.layout)
    if poses.layout:
        offered = set(poses.layout.points)
        return next(
            (known for known in (HOLISTIC, OPENPOSE67, ISHARAH86) if offered >= set(known.points)),
            poses.layout,
        )
    beside = folder / "layout.toml"
    layout = find_layout(str(beside)) if beside.is_file() else layout_of(poses.keypoints)
    log.info(f"Taking the keypoints to have the layout {layout}; --layout chooses another.")
    return layout


def _span(media: Media, frames: int, fps: float | None) -> tuple[int, int]:
    if fps is None:
        raise InputError("start and end are in seconds, but the frame rate is unknown; give it with --fps")
    first, last = round((media.start or 0) * fps), frames if media.end is None else round(media.end * fps)
    if not first < min(last, frames) or last > frames + 1:
        raise InputError(f"the span is not within its {frames / fps:.2f} s")
    return first, min(last, frames)
