"""Isharah's keypoint pickles: `{id: {"keypoints": array}}`."""

from pathlib import Path

from isharah.core.errors import InputError, about
from isharah.core.records import Poses
from isharah.core.text import clean
from isharah.formats.npy import to_poses
from isharah.formats.plain_pickle import load_arrays, load_plain


class KeypointPickle:
    """The clips of one pickle, each read from the file when asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = load_plain(path)
        if not isinstance(content, dict):
            raise InputError(f'{path}: expected a dictionary of the form {{id: {{"keypoints": array}}}}.')
        self._clips = {clean(str(load_arrays(key, path))): clip for key, clip in content.items()}
        self.ids = self._clips.keys()

    def read(self, clip_id: str) -> Poses | None:
        """None for a clip that is listed with no frames."""
        clip = self._clips[clip_id]
        with about(f"{self.path}, clip {clip_id}"):
            if isinstance(clip, dict) and "keypoints" not in clip:
                raise InputError("it has no 'keypoints' entry")
            values = load_arrays(clip["keypoints"] if isinstance(clip, dict) else clip, self.path)
            is_empty = values is None or getattr(values, "size", None) == 0 or (type(values) is list and not values)
            return None if is_empty else to_poses(values)
