"""Commands that cut, check and time signing."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import isharah
from isharah.cli.options import DatasetPath, Elan, Force, Fps, Json, Protocol, RunPath
from isharah.cli.printing import print_json
from isharah.core.errors import some
from isharah.core.log import log

Timeline = Annotated[Path | None, Option(metavar="FILE", help="Write .csv, .llc, .eaf, .srt or .vtt.")]
Split = Annotated[str | None, Option(metavar="S", help="train, dev or test; by default every clip.")]


def cut(
    recording: Annotated[Path, Argument(help="A video or keypoint file of many sentences.")],
    sentences: Annotated[Path, Argument(help="A table with id and gloss, in the order asked for.")],
    model: Annotated[
        Path | None, Option(metavar="RUN", help="A recogniser. Without one, movement alone decides.")
    ] = None,
    out: Timeline = None,
    clips: Annotated[Path | None, Option(metavar="DIR", help="Also write each kept take, and a table of them.")] = None,
    fps: Fps = None,
    layout: Annotated[str | None, Option(metavar="NAME_OR_FILE", help="Of a .npy; by default the model's.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Find and label the sentences in a long recording. Prints CSV unless --out is given."""
    from isharah.workflows.cut import cuts_csv

    cuts = isharah.cut(recording, sentences, model=model, out=out, clips=clips, fps=fps, layout=layout, force=force)
    kept = [take for take in cuts.takes if take.kept]
    flagged = sum(bool(take.flag) for take in kept)
    log.info(f"Sentences found: {len(kept):,}. Flagged: {flagged:,}. Takes set aside: {len(cuts.takes) - len(kept):,}.")
    if cuts.missing:
        log.warning(f"Missing sentences: {some(cuts.missing, 100)}.")
    if json:
        print_json(cuts)
    elif not out:
        print(cuts_csv(cuts), end="")


def check(
    run: RunPath,
    dataset: DatasetPath,
    protocol: Protocol = None,
    split: Split = None,
    folds: Annotated[int, Option(metavar="N", help="Models to train for the clips that trained RUN.")] = 3,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write .csv.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Rank clips by doubt that the label is right. Prints CSV unless --out is given."""
    from isharah.workflows.check import doubts_csv

    doubts = isharah.check(run, dataset, protocol=protocol, split=split, folds=folds, out=out, force=force)
    log.info(f"Clips checked: {len(doubts):,}. With a doubt over 0.5: {sum(each.doubt > 0.5 for each in doubts):,}.")
    if json:
        print_json({"clips": doubts})
    elif not out:
        print(doubts_csv(doubts), end="")


def align(
    run: RunPath,
    dataset: DatasetPath,
    protocol: Protocol = None,
    split: Split = None,
    gloss: Annotated[str | None, Option(metavar="G", help="List only where this gloss is signed.")] = None,
    fps: Fps = None,
    out: Timeline = None,
    elan: Elan = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Give each gloss of the labels its start and end. Prints CSV unless --out is given."""
    from isharah.workflows.align import times_csv

    aligned = isharah.align(
        run, dataset, protocol=protocol, split=split, gloss=gloss, fps=fps, out=out, elan=elan, force=force
    )
    log.info(f"Glosses timed: {sum(len(each.signs) for each in aligned):,}. Clips: {len(aligned):,}.")
    if json:
        print_json({"clips": list(aligned), "unsure": aligned.unsure, "boundaries": aligned.boundaries})
    elif not out:
        print(times_csv(aligned), end="")
