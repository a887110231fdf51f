"""A clip kept as a folder with one numbered file for each frame."""

import os
import re
from pathlib import Path

import numpy as np

_FRAME = re.compile(r"(.*?)(\d+)(\.npy|_keypoints\.json)", re.IGNORECASE)


def is_keypoint_folder(folder: Path) -> bool:
    """Numbered .npy files may also be whole clips, which the first one's shape tells."""
    with os.scandir(folder) as entries:
        first = next((entry for entry in entries if entry.name[0] != "." and _FRAME.fullmatch(entry.name)), None)
    if first is None or first.name.lower().endswith(".json"):
        return first is not None
    try:
        shape = np.load(first.path, mmap_mode="r").shape
    except Exception:
        return False
    return len(shape) == 1 or (len(shape) == 2 and shape[1] <= 4)
