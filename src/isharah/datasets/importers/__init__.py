"""From tables, folders, annotations or known corpora to a dataset. No code past here asks where a sample came from."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, raise_all, some
from isharah.core.files import StrPath, atomic
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.text import clean, counted
from isharah.datasets.dataset import CONTENTS, Dataset
from isharah.datasets.importers import timelines
from isharah.datasets.importers.columns import chosen_columns
from isharah.datasets.importers.forms import read_source
from isharah.datasets.importers.merging import Merged
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.replacing import carry_over
from isharah.datasets.importers.source import Source
from isharah.datasets.importers.tiers import Roles
from isharah.datasets.importers.videos import attach_videos
from isharah.formats.layout_file import find_layout


def import_dataset(
    source: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    poses: StrPath | Sequence[StrPath] = (),
    media: StrPath | None = None,
    layout: StrPath | None = None,
    fps: float | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    header: str | Sequence[str] = (),
    folders: str | Sequence[str] = (),
    gloss_separator: str | None = None,
    tiers: str | Sequence[str] = (),
    sentence_tier: str | None = None,
    text_tier: str | None = None,
    sentences: StrPath | None = None,
    frame_numbers: bool = False,
    force: bool = False,
) -> Dataset:
    """Make the dataset folder `out`, from one source or a list. All bad rows are reported, and then nothing is made.

    `poses` are pickles of keypoints by id, and `media` is a folder or zip of clips named by id.
    `fps` is the frame rate of whatever doesn't state its own. `columns` gives a table's names for our columns,
    as in `{"gloss": "label"}`, and `gloss_separator` is what stands between a label's glosses.
    `header` names the columns of a table that has none, as in `"id,gloss"`. For folders of clips, `folders` says
    what each level is named by, as in `"signer/gloss"`.

    For ELAN and LosslessCut files, `media` is the recording or a folder that holds it, and `tiers` hold glosses.
    The annotations of `sentence_tier`, or else of `text_tier`, are the clips. `sentences` is a table of glosses
    and text by sentence id. With `frame_numbers`, a segment list counts frames at `fps`.
    """
    origins, pickles, out = _paths(source), _paths(poses), Path(out)
    if not origins or len({origin.resolve() for origin in origins}) < len(origins):
        raise InputError("Name one source or more, and each only once.")
    refuse_overwrite(out, force, holding=CONTENTS, inputs=(*origins, media, sentences, *pickles))
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps}.")
    if frame_numbers and (
        fps is None or any(each.is_dir() or each.suffix.lower() in timelines.SUFFIXES for each in origins)
    ):
        raise InputError("--frame-numbers is for a CSV or TSV segment list, and needs the frame rate in --fps.")
    if gloss_separator == "":
        raise InputError('--gloss-separator is empty. For a space, write " ".')
    gloss_tiers = [clean(name) for name in ([tiers] if isinstance(tiers, str) else tiers)]
    stated = {"media": media, "layout": layout, "fps": fps, "language": language, "gloss-separator": gloss_separator}
    options = Options(
        media=Path(media) if media else None,
        roles=Roles(gloss_tiers, sentence_tier and clean(sentence_tier), text_tier and clean(text_tier)),
        sentences=timelines.read_labels(Path(sentences)) if sentences else {},
        frame_rate=fps if frame_numbers else None,
        columns=chosen_columns(columns or {}),
        header=_names(header, ","),
        folders=[name or "_" for name in _names(folders.strip("/") if isinstance(folders, str) else folders, "/")],
        separator=gloss_separator and (clean(gloss_separator) or " "),
        command=_command([*origins, out], [*stated.items(), *(("poses", path) for path in pickles)], force),
    )
    sources = {origin: read_source(origin, options) for origin in origins}
    for origin, labels in sources.items():
        labels.fps = fps or labels.fps
        labels.layout = find_layout(str(layout)) if layout else labels.layout
        if not labels.samples and not labels.problems:
            raise InputError(f"{origin} lists no clips.")
        _check_labelled(origin, labels)
        attach_videos(labels, labels.media_root)
    merged = Merged(sources, by_id=bool(pickles or media))
    with atomic(out) as draft:
        written = Dataset.create(draft, list(merged.samples.values()), language or merged.language())
        written.add_protocols({name: replace(each, imported=True) for name, each in merged.protocols().items()})
        written.keypoints.add(merged.keypoints(pickles))
        _raise_problems(sources)
        carry_over(out, written)
    dataset = Dataset(out)
    bare = [each.id for each in dataset.samples.values() if not each.video and each.id not in dataset.keypoints]
    if 0 < len(bare) < len(dataset):
        log.warning(f"Found neither keypoints nor video for {counted(len(bare), 'clip')}: {some(bare)}.")
    return dataset


def _check_labelled(origin: Path, source: Source) -> None:
    """Clips to predict need no labels, but clips to train on do."""
    if source.label_hint and any(protocol.train for protocol in source.protocols.values()):
        source.problems.append(f"it has training clips, but no glosses or text. {source.label_hint}")
    elif source.label_hint:
        log.warning(f"{origin}: no clip has glosses or text. {source.label_hint}")


def _paths(given: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _names(given: str | Sequence[str], separator: str) -> list[str]:
    return [clean(name).lower() for name in (given.split(separator) if given and isinstance(given, str) else given)]


def _command(paths: Sequence[Path], options: Sequence[tuple[str, object]], force: bool) -> list[str]:
    words = ["isharah", "import", *(f"./{path}" if str(path).startswith("-") else str(path) for path in paths)]
    words += [word for name, value in options if value for word in (f"--{name}", str(value))]
    return words + ["--force"] * force


def _raise_problems(sources: Mapping[Path, Source]) -> None:
    faulty = {origin: source.problems for origin, source in sources.items() if source.problems}
    if len(faulty) == 1:
        raise_all(*faulty.popitem())
    raise_all(some(faulty), [f"{origin}: {problem}" for origin in faulty for problem in faulty[origin]])
