"""Running a model over many videos and keypoint files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, about, raise_all
from isharah.core.log import track
from isharah.core.records import Poses, Prediction, Video, with_default_fps
from isharah.ctc.decoder import Decoder
from isharah.datasets.loose import player_delay
from isharah.formats.keypoint_file import KeypointFile, is_keypoint_clip
from isharah.inference.forward import NamedClip
from isharah.inference.inputs import KeypointInputs
from isharah.inference.model import Model


def predict_files(model: Model, paths: Mapping[str, Path], fps: float | None, decoder: Decoder) -> list[Prediction]:
    """In the order of `paths`, which are by id. Every bad file is reported, once all have been tried."""
    problems: list[str] = []
    by_id = {}
    if model.task.reads == "video":
        for name, path in track(paths.items(), len(paths), "Predicting"):
            try:
                by_id[name] = replace(model.predict_file(path, fps, decoder), id=name)
            except InputError as error:
                problems.append(str(error))
    else:
        for each in model.predict_recordings(_read_poses(model, paths, fps, problems), decoder):
            by_id[str(each.id)] = each.shifted(player_delay(paths[str(each.id)]))
    raise_all("Nothing was predicted", list(dict.fromkeys(problems)))
    return [by_id[name] for name in paths]


def _read_poses(model: Model, paths: Mapping[str, Path], fps: float | None, problems: list[str]) -> Iterator[NamedClip]:
    """Videos are tracked on every core, which `Model.predict_file` leaves to its caller."""
    videos = {name: Video(str(path)) for name, path in paths.items() if not is_keypoint_clip(path)}
    inputs, file = model.inputs, None
    assert isinstance(inputs, KeypointInputs)
    for name in track([name for name in paths if name not in videos], len(paths), "Predicting"):
        try:
            if not file or file.path != paths[name]:
                file = None  # frees the last one first
                file = KeypointFile(paths[name])
            poses = file.read(name)
            with about(paths[name]):
                yield name, Poses(inputs.in_layout(poses), inputs.layout, poses.fps or fps)
        except InputError as error:
            problems.append(str(error))
    if videos:
        from isharah.media.tracker.pool import track_videos

        for name, result in track_videos(videos):
            if isinstance(result, InputError):
                problems.append(str(result))
            else:
                yield name, with_default_fps(result.poses, fps)
