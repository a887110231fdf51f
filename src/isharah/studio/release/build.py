"""From a corpus to a dataset of fresh copies, holding only what signers allowed for its audience."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
from joblib import Parallel, delayed
from msgspec.structs import replace

from isharah.core.errors import InputError, unknown
from isharah.core.files import StrPath, atomic, write_file
from isharah.core.launch import own_cores
from isharah.core.log import log, track
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Sample, Video
from isharah.datasets import protocols
from isharah.datasets.dataset import CONTENTS, VIDEOS, Dataset, Protocol
from isharah.datasets.statistics import describe_splits
from isharah.formats.table import format_csv
from isharah.media.video import probe
from isharah.media.writer import write_clip
from isharah.reports.statistics import write_statistics
from isharah.studio.corpus import copies
from isharah.studio.corpus.cache import KEYPOINTS, PREVIEW, poses_of
from isharah.studio.corpus.consent import consenting
from isharah.studio.corpus.reviews import accepted_clips
from isharah.studio.corpus.sentences import retired_sentences
from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import AUDIENCES
from isharah.studio.release.datasheet import datasheet
from isharah.studio.release.files import digests_of, refuse_losing_work
from isharah.studio.release.frames import on_frames
from isharah.studio.release.isharah_layout import write_isharah_layout

_HOLDS = (*CONTENTS, "videos", "isharah", "clips.csv", "statistics.html", "DATASHEET.md")
_ATTRIBUTES = ("topic", "source_text", "source_gloss")


class Release(msgspec.Struct, frozen=True):
    path: str
    audience: str
    clips: int
    signers: int
    sentences: int
    protocols: list[str]
    left_out: dict[str, int]  # accepted clips, by cause


def release(
    corpus: Corpus, out: StrPath, audience: str, *, isharah: bool = False, unapproved: bool = False, force: bool = False
) -> Release:
    """Write the dataset `out`. `isharah` adds Isharah's own layout; `unapproved` waives the second annotator."""
    out = Path(out)
    if audience not in AUDIENCES:
        raise unknown("audience", audience, AUDIENCES)
    if out.resolve().is_relative_to(corpus.path.resolve()):
        raise InputError(f"{out} is inside the corpus. Release to another folder.")
    refuse_overwrite(out, force, holding=_HOLDS, inputs=[corpus.path, corpus.path / "originals"])
    refuse_losing_work(corpus, out)
    clips, left_out = _choose(corpus, audience, unapproved)
    signers = sorted({clip["signer"] for clip in clips.values()})
    sentences = {clip["sentence"] for clip in clips.values()}
    if isharah and not all(len(name) == len("00_0000") for name in clips):
        raise InputError("Isharah's layout has room for 99 signers and 9,999 sentences.")
    for recording in {clip["recording"] for clip in clips.values()}:
        if not all((corpus.cache(recording) / name).exists() for name in (KEYPOINTS, PREVIEW)):
            from isharah.studio.background.prepare import prepare

            prepare(corpus, corpus.get("recordings", recording))
    clips = {name: on_frames(corpus, clip) for name, clip in clips.items()}

    with copies.releasing(corpus, out, audience, signers) as release_id, atomic(out) as draft:
        dataset = _write_dataset(corpus, clips, draft, with_video=audience != "keypoints")
        protocol_names = dataset.protocols
        _write_table(dataset)
        _write_statistics(dataset, out.resolve().name)
        write_file(draft / "DATASHEET.md", datasheet(corpus, dataset, audience, list(clips.values())))
        if isharah:
            write_isharah_layout(dataset, draft / "isharah")
        digests = digests_of(draft)
        refuse_losing_work(corpus, out)  # again, since copying can take hours
        with corpus.writing():
            if not consenting(corpus, audience) >= set(signers):
                raise InputError("A signer's consent changed while the release was being made. Make it again.")
            if sentences & retired_sentences(corpus):
                raise InputError("A sentence was set aside while the release was being made. Make it again.")
            copies.finish_release(corpus, release_id, digests)
    return Release(str(out), audience, len(clips), len(signers), len(sentences), protocol_names, left_out)


def _choose(corpus: Corpus, audience: str, unapproved: bool) -> tuple[dict[str, Row], dict[str, int]]:
    """Clips by their id in the release, which is SIGNER_SENTENCE as in Isharah."""
    allowing, chosen, left_out = consenting(corpus, audience), {}, Counter[str]()
    for clip in accepted_clips(corpus):
        name = f"{clip['signer_code']}_{clip['sentence']:04}"
        causes = {
            "their signers have not allowed this use": clip["signer"] not in allowing,
            "their sentence was set aside": clip["retired"],
            "they have no glosses yet": not clip["gloss"],
            "their annotation is not approved yet (--unapproved includes them)": not (clip["approved"] or unapproved),
            "a later take of the same sentence was accepted": name in chosen,
        }
        if cause := next((cause for cause, holds in causes.items() if holds), None):
            left_out[cause] += 1
        else:
            chosen[name] = clip
    if not chosen:
        why = "; ".join(f"{count:,} left out since {cause}" for cause, count in left_out.items())
        raise InputError(f"{corpus.path} has nothing to release for '{audience}': {why or 'no clip is accepted yet'}.")
    return chosen, dict(left_out)


def _write_dataset(corpus: Corpus, clips: dict[str, Row], folder: Path, *, with_video: bool) -> Dataset:
    # Named like the draft, so that what a killed release leaves here is found and deleted with it.
    with tempfile.TemporaryDirectory(prefix=folder.name, dir=folder.parent) as scratch:
        videos = _copy_videos(corpus, clips, Path(scratch)) if with_video else {}
        samples = [_sample(name, clip, videos.get(name)) for name, clip in clips.items()]
        dataset = Dataset.create(folder, samples, corpus.settings["language"])
        if videos:
            Path(scratch, VIDEOS).rename(folder / VIDEOS)
    dataset.keypoints.add((name, poses_of(corpus, clip["recording"], *clip["tracked"])) for name, clip in clips.items())
    dataset.add_protocols(_protocols(samples))
    return dataset


def _copy_videos(corpus: Corpus, clips: dict[str, Row], folder: Path) -> dict[str, Video]:
    """Re-encode the clips into `folder`, from pixels alone."""
    jobs = (
        delayed(_copy)(Video(str(corpus.original(clip["digest"])), start=clip["start"], end=clip["end"]), folder, name)
        for name, clip in clips.items()
    )
    made = track(Parallel(min(own_cores(), len(clips) // 20 + 1), return_as="generator")(jobs), len(clips), "Copying")
    return {name: replace(copy, path=_file(name)) for name, copy in zip(clips, made, strict=True)}


def _copy(span: Video, folder: Path, name: str) -> Video:
    write_clip(span, folder / _file(name))
    return probe(Video(str(folder / _file(name))))


def _file(name: str) -> str:
    return f"{VIDEOS}{name}.mp4"


def _sample(name: str, clip: Row, video: Video | None) -> Sample:
    attributes = {column: clip[column] for column in _ATTRIBUTES if clip[column]}
    gloss, text = tuple(clip["gloss"].split()), clip["translation"] or None
    return Sample(name, gloss, text, clip["signer_code"], clip["sentence_code"], video, attributes)


def _protocols(samples: Sequence[Sample]) -> dict[str, Protocol]:
    made = {}
    if len({sample.signer for sample in samples}) > 1:
        made["si"] = protocols.by_signer(samples, [], [])
    else:
        log.warning("The release has no signer-independent protocol, which needs two signers.")
    sentences = list(dict.fromkeys(sample.sentence or "" for sample in samples))
    # If every sentence has a gloss of its own, the last tenth is held out all the same.
    for test in ([], sentences[-max(1, len(sentences) // 10) :]):
        try:
            return made | {"us": protocols.by_sentence(samples, [], test)}
        except InputError:
            continue
    log.warning("The release has no unseen-sentences protocol, which needs two sentences.")
    return made


def _write_statistics(dataset: Dataset, name: str) -> None:
    """By the splits of the first protocol."""
    protocol = next(iter(dataset.protocols), None)
    splits = {split: dataset.pick(ids) for split, ids in dataset.protocol(protocol).splits.items()}
    title = f"{name}, protocol {protocol}" if protocol else name
    write_statistics(dataset.path / "statistics.html", title, describe_splits(dataset, splits), splits, dataset)


def _write_table(dataset: Dataset) -> None:
    """The labels, for spreadsheets and other tools."""
    splits = [
        {each: split for split, ids in dataset.protocol(name).splits.items() for each in ids}
        for name in dataset.protocols
    ]
    rows: list[Sequence[object]] = [
        ("id", "signer", "sentence", "gloss", "text", "video", *_ATTRIBUTES, *dataset.protocols)
    ]
    for each in dataset.samples.values():
        labels = (each.id, each.signer, each.sentence, " ".join(each.gloss), each.text, each.video and _file(each.id))
        rows.append((*labels, *map(each.attributes.get, _ATTRIBUTES), *(split.get(each.id) for split in splits)))
    (dataset.path / "clips.csv").write_text(format_csv(rows), encoding="utf-8-sig")
