"""The run that checking models start from."""

from pathlib import Path

import numpy as np

from isharah.core.errors import InputError, about
from isharah.core.layouts import ISHARAH86
from isharah.studio.corpus import checking
from isharah.studio.corpus.store import Corpus


def start_from(corpus: Corpus, run: Path | None) -> None:
    """Have checking models fine-tune `run`, or else learn from scratch. One that can't serve is refused now."""
    if run:
        from isharah.runs.hub import find_run

        start = find_run(run, hub=False)
        if not start.info.outcome:
            raise InputError(f"{run} has not finished training.")
        if not (start.info.layout and start.info.task.writes_glosses) or start.info.task.writes_text:
            raise InputError(f"{run} can't start a checking model, which reads keypoints and writes only glosses.")
        with about(run):
            start.info.layout.take_from(ISHARAH86, np.zeros((1, len(ISHARAH86), 2), np.float32))
        run = start.path
    checking.start_models_from(corpus, run)
