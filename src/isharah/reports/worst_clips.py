"""Gathering what an error report shows of the worst clips."""

import tempfile
from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Video
from isharah.core.text import Glosses
from isharah.datasets.dataset import Dataset
from isharah.scoring.recognition import Result, Score
from isharah.scoring.translation import TextScore, TextScorer

_ILLUSTRATED = 12  # clips


def check_report_options(html: StrPath | None, video: bool, force: bool, inputs: Iterable[object] = ()) -> None:
    """Before the work, refuse a report that can't be written, and say if video has no report to go in."""
    if html:
        refuse_overwrite(path := Path(html), force, inputs=inputs)
        if path.exists() and not _is_page(path):  # such as a dataset's protocol, or a video that it points at
            raise InputError(f"{path} is not a report, and writing one there would destroy it. Choose another name.")
    elif video:
        log.warning("--video puts clips in the report, so it does nothing without --html FILE.")


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(15) in (b"", b"<!doctype html>")


def write_error_report(
    path: Path,
    title: str,
    score: Score | TextScore,
    results: Sequence[Result],
    dataset: Dataset | None,
    seen: Set[Glosses | str] | None,
    with_video: bool,
    scorer: TextScorer | None,
) -> None:
    """`seen` is the training sentences, where they are known."""
    from isharah.reports.errors import worst_first, write_errors

    shown = [result.sample for result in worst_first(results)[:_ILLUSTRATED]]
    poses = {each.id: dataset.keypoints.read(each.id) for each in shown if dataset and each.id in dataset.keypoints}
    videos = {each.id: clip for each in shown if with_video and each.video and (clip := _encoded(each.video))}
    if with_video and shown and not videos:
        log.warning("These clips have no video to put in the report.")
    write_errors(path, title, score, results, seen, poses, videos, scorer)
    log.info(f"Wrote the report to {path}.")


def _encoded(video: Video) -> bytes | None:
    from isharah.media.writer import write_clip

    with tempfile.TemporaryDirectory() as folder:
        try:
            write_clip(video, Path(folder, "clip.mp4"))
        except InputError as error:
            log.warning(str(error))
            return None
        return Path(folder, "clip.mp4").read_bytes()
