"""Commands that make and describe datasets."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

import isharah
from isharah.cli.options import DatasetPath, Force, Fps, Html, Json, Protocol, listed
from isharah.cli.printing import print_json, print_table
from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import counted

if TYPE_CHECKING:
    from collections.abc import Mapping

    from isharah.datasets import dataset as datasets


def import_(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="SOURCE...",
            help="A table of clips; a folder with a folder for each label; ELAN, LosslessCut or subtitle files; "
            "a known corpus; a dataset, or an export of one.",
        ),
    ],
    out: Annotated[Path, Argument(help="The dataset folder to make.")],
    poses: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A pickle of keypoints by id. Can be repeated.")
    ] = None,
    media: Annotated[
        Path | None,
        Option(metavar="PATH", help="A folder or zip of clips named by id; an annotated recording, or its folder."),
    ] = None,
    layout: Annotated[
        str | None,
        Option(metavar="NAME_OR_FILE", help="A built-in layout, such as isharah86, or a TOML file."),
    ] = None,
    fps: Fps = None,
    language: Annotated[str | None, Option(metavar="CODE", help="Of the written text, such as ar.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="OURS=THEIRS", help="A table's name for a column, as in gloss=label.")
    ] = None,
    header: Annotated[str, Option(metavar="A,B", help="The columns of a table that has no header: id,gloss.")] = "",
    folders: Annotated[str, Option(metavar="A/B", help="What each level of folders is named by: signer/gloss.")] = "",
    gloss_separator: Annotated[str | None, Option(metavar="MARK", help="What stands between glosses.")] = None,
    tier: Annotated[
        list[str] | None, Option(metavar="NAME", help="A tier of glosses. Repeat it for each hand.")
    ] = None,
    text_tier: Annotated[str | None, Option(metavar="NAME", help="A tier of written sentences, each a clip.")] = None,
    sentence_tier: Annotated[str | None, Option(metavar="NAME", help="A tier of sentence ids, each a clip.")] = None,
    sentences: Annotated[Path | None, Option(metavar="FILE", help="A table of gloss and text by sentence id.")] = None,
    frame_numbers: Annotated[bool, Option("--frame-numbers", help="A segment list counts frames, at --fps.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make a dataset from tables, folders of clips, annotations or a known corpus."""
    dataset = isharah.import_dataset(
        sources,
        out,
        poses=poses or (),
        media=media,
        layout=layout,
        fps=fps,
        language=language,
        columns=_columns(column or []),
        header=header,
        folders=folders,
        gloss_separator=gloss_separator,
        tiers=tier or (),
        sentence_tier=sentence_tier,
        text_tier=text_tier,
        sentences=sentences,
        frame_numbers=frame_numbers,
        force=force,
    )
    counts = {
        "labelled": sum(bool(sample.gloss) for sample in dataset.samples.values()),
        "keypoints": len(dataset.keypoints),
        "video": sum(bool(sample.video) for sample in dataset.samples.values()),
        "flagged": sum("flag" in sample.attributes for sample in dataset.samples.values()),
    }
    protocols = {}
    for name in dataset.protocols:
        with suppress(InputError):  # one that was kept and no longer fits, as the import has said
            protocols[name] = dataset.protocol(name)
    if json:
        print_json({"clips": len(dataset), **counts, "protocols": _sizes(protocols)})
        return
    print(
        f"{out}: {counted(len(dataset), 'clip')}, {counts['labelled']:,} with glosses, "
        f"{counts['keypoints']:,} with keypoints, {counts['video']:,} with video."
    )
    if counts["flagged"]:
        print(f"Flagged for a person to check: {counted(counts['flagged'], 'clip')}. The attribute 'flag' says why.")
    _print_protocols(protocols)


def _columns(pairs: list[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        own, _, name = pair.partition("=")
        if not name or own in columns:
            raise InputError(f"--column takes OURS=THEIRS, as in gloss=label, once for each of ours; not '{pair}'.")
        columns[own] = name
    return columns


def extract(
    inputs: Annotated[
        list[Path], Argument(metavar="DATASET | VIDEO...", help="A dataset, or videos and folders of them.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for STEM.pose files and previews.")] = None,
    preview: Annotated[bool, Option("--preview", help="Also write each video with its skeleton drawn on.")] = False,
    weights: Annotated[Path | None, Option(metavar="DIR", help="A folder that holds the tracker's networks.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Turn video into keypoints. Run it again to resume."""
    done = isharah.extract(inputs, out, preview=preview, weights=weights, force=force)
    for cause in done.failed.values():
        log.warning(cause)
    if json:
        print_json(done)
    else:
        print(
            f"{counted(done.clips, 'clip')} ({done.kept:,} already done), "
            f"{counted(done.frames, 'frame')}, {len(done.failed):,} failed."
        )
        for hand, share in done.hands.items() if done.clips else ():
            print(f"The {hand.replace('_', ' ')} was found in {share:.1f}% of frames.")
        if done.poor:
            worst = (f"{name} ({share:.0f}%)" for name, share in sorted(done.poor.items(), key=lambda item: item[1]))
            print(f"A hand is in under half the frames of {counted(len(done.poor), 'clip')}: {some(worst, 20)}.")
    if done.failed:
        raise Exit(2)


def split(
    dataset: DatasetPath,
    name: Annotated[str, Argument(help="What to call the new protocol.")],
    by: Annotated[Literal["signer", "sentence"] | None, Option(help="What to keep apart.")] = None,
    dev: Annotated[str, Option(metavar="A,B", help="Signers or sentences for dev; 401-450 is a range.")] = "",
    test: Annotated[str, Option(metavar="C,D", help="Likewise for test. With neither, both are chosen for you.")] = "",
    folds: Annotated[int | None, Option(metavar="N", help="Cross-validate by signer, as NAME-1 to NAME-N.")] = None,
    within: Annotated[str | None, Option(metavar="P", help="Take a subset of this protocol, with --up-to.")] = None,
    up_to: Annotated[int | None, Option(metavar="N", help="The last sentence number of the subset.")] = None,
    seed: Annotated[int, Option(metavar="N", help="For the automatic choice.")] = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Add a protocol that keeps signers or sentences apart."""
    added = isharah.split(
        dataset,
        name,
        by=by,
        dev=listed(dev),
        test=listed(test),
        folds=folds,
        within=within,
        up_to=up_to,
        seed=seed,
        force=force,
    )
    if json:
        print_json(_sizes(added))
    else:
        _print_protocols(added)


def stats(
    dataset: DatasetPath,
    protocol: Protocol = None,
    html: Html = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Count clips, hours, sentences and vocabulary for each split."""
    from isharah.reports.statistics import statistics_table

    described = isharah.stats(dataset, protocol=protocol, html=html, force=force)
    if json:
        print_json(described)
    else:
        print_table(*statistics_table(described))


def audit(dataset: DatasetPath, json: Json = False) -> None:
    """Find leaks and faults. Exits 1 if a protocol leaks or a video is lost."""
    found = isharah.audit(dataset)
    if json:
        print_json(found)
    else:
        for finding in found.findings:
            where = f" [{finding.protocol}]" if finding.protocol else ""
            examples = f": {some(finding.items)}" if finding.items else ""
            print(f"{finding.level.upper():7}{where} {finding.message}{examples}.")
        print("No protocol leaks." if found.passed else "Mend the errors above before training or scoring.")
    if not found.passed:
        raise Exit(1)


def _sizes(protocols: "Mapping[str, datasets.Protocol]") -> dict[str, dict[str, Any]]:
    return {
        name: {"apart": each.apart, "train": len(each.train), "dev": len(each.dev), "test": len(each.test)}
        for name, each in protocols.items()
    }


def _print_protocols(protocols: "Mapping[str, datasets.Protocol]") -> None:
    for name, each in protocols.items():
        sizes = f"{len(each.train):,} train, {len(each.dev):,} dev and {counted(len(each.test), 'test clip')}"
        print(f"Protocol '{name}' keeps {each.apart} apart: {sizes}.")
