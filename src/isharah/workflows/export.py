"""`isharah export`: taking a dataset or a model out, in formats that other tools read."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.export import export_dataset

if TYPE_CHECKING:
    from isharah.inference.model import Model


def export(
    source: "StrPath | Dataset | Model",
    out: StrPath,
    *,
    no_face: bool = False,
    link_videos: bool = False,
    force: bool = False,
) -> None:
    """Write a dataset as a folder with `clips.csv` and `.pose` files, or a recogniser as an ONNX file.

    `import_dataset` reads such a folder back the same. With `no_face`, every point on the face and head is missing.
    Videos are never copied, and `link_videos` records where they are.

    The ONNX graph goes from `clip` to `log_probs` [steps, classes]. Its metadata names the classes and the points.
    """
    is_onnx = Path(out).suffix.lower() == ".onnx"
    if isinstance(source, Dataset) or (isinstance(source, str | os.PathLike) and is_dataset(Path(source))):
        if is_onnx:
            raise InputError(f"{out}: a dataset is exported to a folder. Only a run becomes ONNX.")
        export_dataset(load_dataset(source), Path(out), no_face=no_face, link_videos=link_videos, force=force)
    elif no_face or link_videos:
        raise InputError(f"--no-face and --link-videos are for a dataset, and {source} is not one.")
    elif not is_onnx and isinstance(source, str | os.PathLike) and not Path(source).exists():
        raise InputError(f"{source}: no such dataset or run.")
    else:
        from isharah.inference.export import export as export_onnx  # loads torch

        export_onnx(source, out, force=force)
