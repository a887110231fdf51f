"""Cutting a long recording into its sentences."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError, about, raise_all
from isharah.core.files import StrPath, write_file
from isharah.core.keypoints import Layout
from isharah.core.log import log
from isharah.core.outputs import output_format, refuse_overwrite
from isharah.core.records import Clip, Cuts, Sample, Span, Take, Video, with_default_fps
from isharah.datasets.loose import player_delay
from isharah.formats.keypoint_file import is_keypoint_clip, read_keypoint_file
from isharah.formats.layout_file import find_layout
from isharah.formats.samples import row_samples
from isharah.formats.table import TABLE_SUFFIXES, format_csv, read_table
from isharah.formats.timeline import TIMELINE_SUFFIXES, write_timeline
from isharah.segmenting.clip_folder import ClipFolder
from isharah.segmenting.cutting import cut_recording

if TYPE_CHECKING:
    from isharah.inference.model import Model

_MOST_SENTENCES = 2_000  # memory and time grow by the square


def cut(
    recording: StrPath,
    sentences: StrPath,
    *,
    model: "StrPath | Model | None" = None,
    out: StrPath | None = None,
    clips: StrPath | None = None,
    fps: float | None = None,
    layout: StrPath | None = None,
    force: bool = False,
) -> Cuts:
    """Find where each of `sentences`, a table with `id` and `gloss`, is signed in a video or keypoint file.

    Without `model` it goes by movement alone. `clips` is a folder for each kept take and a table to import them by.
    `fps` and `layout` are for a keypoint file that doesn't state its own; by default they are the model's.
    """
    source, table = Path(recording), Path(sentences)
    if out:
        output_format(Path(out), (".csv", *TIMELINE_SUFFIXES))
    if fps is not None and not 0 < fps <= 1_000:
        raise InputError(f"--fps must be above 0 and at most 1,000, not {fps}.")
    if source.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"{source} is a table. Give the recording first, and then the sentences.")
    listed = _read_sentences(table, need_glosses=bool(model))
    folder = ClipFolder(Path(clips), source, listed, force, inputs=(source, table)) if clips else None
    if out:
        if folder and str(Path(out).resolve()).lower() == str(folder.table.resolve()).lower():
            raise InputError(f"--clips writes its own table to {out}. Choose another name for --out.")
        refuse_overwrite(Path(out), force, inputs=(source, table))
    recogniser = _open(model) if model else None
    if recogniser and (
        unlearnt := {gloss for each in listed.values() for gloss in each.gloss} - {*recogniser.vocabulary}
    ):
        log.warning(f"The model never learnt {len(unlearnt):,} of the glosses, and takes any sign for those.")

    signing = _read_recording(source, recogniser, fps, find_layout(str(layout)) if layout else None)
    with about(source):
        cuts = cut_recording(signing, {name: each.gloss for name, each in listed.items()}, recogniser)
    if folder:
        folder.write([take for take in cuts.takes if take.kept], signing)
    if delay := player_delay(source):
        cuts = replace(
            cuts, takes=[replace(each, start=each.start + delay, end=each.end + delay) for each in cuts.takes]
        )
    if out:
        _write_cuts(Path(out), cuts, listed, source)
    return cuts


def cuts_csv(cuts: Cuts) -> str:
    """A take that isn't kept has no sentence, so that no script takes it for one. Its flag names it."""
    rows = [
        (round(take.start, 3), round(take.end, 3), take.sentence if take.kept else "", _flag(take))
        for take in cuts.takes
    ]
    return format_csv([("start", "end", "sentence", "flag"), *rows])


def _open(run: "StrPath | Model") -> "Model":
    from isharah.inference.model import open_model  # torch takes seconds, so mistakes are caught before it

    if not (model := open_model(run)).task.writes_glosses:
        raise InputError(f"{model.run.path} doesn't recognise glosses, so it can't find sentences.")
    return model


def _flag(take: Take) -> str:
    return take.flag if take.kept or take.sentence is None else f"sentence {take.sentence}: {take.flag}"


def _read_sentences(path: Path, need_glosses: bool) -> dict[str, Sample]:
    problems: list[str] = []
    table = read_table(path, problems=problems)
    if need_glosses:
        table.require("gloss")
    listed = {sample.id: sample for sample in row_samples(table, problems).values()}
    raise_all(path, problems)
    if not 0 < len(listed) <= _MOST_SENTENCES:
        raise InputError(
            f"{path} lists {len(listed):,} sentences. List this recording's, from 1 to {_MOST_SENTENCES:,}."
        )
    return listed


def _read_recording(path: Path, model: "Model | None", fps: float | None, layout: Layout | None) -> Clip:
    if model and model.task.reads == "video":
        return with_default_fps(model.inputs.read(path), fps)
    if is_keypoint_clip(path):
        poses = read_keypoint_file(path)
    else:
        from isharah.media.tracker.pool import track_videos

        ((_, tracked),) = track_videos({path.name: Video(str(path))})
        if isinstance(tracked, InputError):
            raise tracked
        poses = tracked.poses
    with about(path):
        poses = poses.named(layout or (model.run.info.layout if model else None))
    return with_default_fps(poses, fps or (model.run.info.fps if model else None))


def _write_cuts(path: Path, cuts: Cuts, listed: dict[str, Sample], media: Path) -> None:
    if path.suffix.lower() == ".csv":
        write_file(path, cuts_csv(cuts))
        return
    tiers: dict[str, list[Span]] = {"sentence": [], "discarded": []}
    for take in cuts.takes:
        own = listed[take.sentence] if take.kept and take.sentence is not None else Sample("")
        tags = {
            key: value
            for key, value in (("gloss", " ".join(own.gloss)), ("text", own.text), ("flag", take.flag))
            if value
        }
        tiers["sentence" if take.kept else "discarded"].append(Span(take.start, take.end, take.sentence or "", tags))
    write_timeline(path, tiers, media)
