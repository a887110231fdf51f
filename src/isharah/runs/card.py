"""A run's model card, in the form that the Hugging Face hub shows."""

from collections.abc import Sequence

import numpy as np

from isharah.core.errors import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Sample
from isharah.core.text import counted
from isharah.runs.info import UNCALIBRATED, RunInfo


def model_card(info: RunInfo, parameters: int, train: Sequence[Sample], dev: Sequence[Sample]) -> str:
    """It gives counts alone: no id, signer or path."""
    preset, task, signers = info.preset, info.task, len({sample.signer for sample in train} - {None})
    reads_glosses, takes_video = task.reads == "glosses", _takes_video(info)
    if reads_glosses:
        reads, call = "glosses", 'model.translate("GLOSS GLOSS")'
    else:
        keypoints = f"keypoints of {len(info.layout)} points" if info.layout else ""
        reads = ", or ".join(filter(None, ["video" * takes_video, keypoints]))
        call = f'model.predict("clip.{"mp4" if takes_video else "npy"}").{"text" if task.writes_text else "glosses"}'
    writes = [f"{counted(len(info.vocabulary), 'gloss')}"] * task.writes_glosses + ["text"] * task.writes_text
    calibrated = "Calibrated on dev" if dev else "Calibrated on dev, before it was adapted"
    facts = {
        "Preset": f"`{info.recipe.model}`. {preset.summary}",
        "Parameters": f"{parameters:,}",
        "Reads": reads + (f", as trained at {info.fps:g} frames/s" if info.fps else ""),
        "Writes": " and ".join(writes),
        "Trained on": f"{counted(len(train), 'clip')}"
        + (f" by {counted(signers, 'signer')}" if signers else "")
        + ", starting from an earlier run's weights" * bool(info.recipe.init),
        "Dev split": f"{counted(len(dev), 'clip')}" if dev else "None",
        "Weights": info.outcome,
        "Confidence": "Not calibrated" if info.calibration == UNCALIBRATED else calibrated,
        "Made by": f"isharah {info.version}, with seed {info.recipe.seed}. `run.json` has the settings",
    }
    knows = (
        "It knows only the glosses that it was trained on."
        if reads_glosses
        else "It knows only the signs that it was trained on, and may take any other movement for one of those."
    )
    chosen = (
        "A dev score chose the weights, so it flatters them."
        if dev
        else "No dev split was scored, so nothing here says how well it does."
    )
    table = "\n".join(f"| {name} | {fact} |" for name, fact in facts.items())
    return f"""---
library_name: isharah
tags: [sign-language, {"translation" if task.writes_text else "continuous-sign-language-recognition"}]
---

# A sign language {"translator" if task.writes_text else "recogniser"}

| | |
|---|---|
{table}

```python
import isharah

model = isharah.load_model("this folder, or its name on the hub")
{call}
```

## Limits

- {knows}
- {chosen} `isharah evaluate` scores a test split.
- It is no substitute for an interpreter.

## Before sharing

Add the sign language, the data's source and a licence, and check that the signers' consent covers it.
The folder holds no video or keypoints. `seen.json` lists the training sentences, and keeps a short fingerprint
of each clip to detect leaks, with any earlier run's.
"""


def _takes_video(info: RunInfo) -> bool:
    """Whether it reads frames, or the tracker finds all of its layout's points."""
    try:
        if info.layout:
            info.layout.take_from(ISHARAH86, np.zeros((0, len(ISHARAH86), 2), np.float32))
    except InputError:
        return False
    return True
