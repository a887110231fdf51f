"""`.pose` files, through pose-format."""

import io
import math
import struct
from pathlib import Path

import numpy as np

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.core.keypoints import Part
from isharah.core.layouts import OPENPOSE67, custom_layout
from isharah.core.records import Poses
from isharah.formats.npy import to_keypoints

# pose-format's names for MediaPipe's parts. Their points are ours in upper case.
_COMPONENTS = {
    "body": "POSE_LANDMARKS",
    "face": "FACE_LANDMARKS",
    "left_hand": "LEFT_HAND_LANDMARKS",
    "right_hand": "RIGHT_HAND_LANDMARKS",
}
_PARTS = {component: part for part, component in _COMPONENTS.items()}
_OPENPOSE_PARTS = dict(
    zip(
        ("pose_keypoints_2d", "hand_left_keypoints_2d", "hand_right_keypoints_2d"),
        OPENPOSE67.parts,
        strict=True,
    )
)
_DAMAGE = (ValueError, TypeError, IndexError, ArithmeticError, EOFError, NotImplementedError, MemoryError, struct.error)


def read_pose(path: Path) -> Poses:
    """The person who is seen most, in the file's own layout."""
    from pose_format import Pose

    content = path.read_bytes()
    try:
        _check_length(content)
        pose = Pose.read(content)
        parts = tuple(_part(part.name, part.points, part.limbs) for part in pose.header.components)
        layout = custom_layout(path.name, parts)
        confidence = np.asarray(pose.body.confidence)  # [frames, people, points]
        person = (confidence > 0).sum(axis=(0, 2)).argmax()
        values = np.where(confidence[:, person, :, None] > 0, np.asarray(pose.body.data)[:, person, :, :2], np.nan)
    except _DAMAGE:
        raise InputError("it is truncated, or is not a .pose file") from None
    if not 0 <= (fps := float(pose.body.fps)) < math.inf:
        raise InputError(f"its frame rate is {fps}, so it is damaged")
    return Poses(to_keypoints(values), layout, fps or None).checked()


def _check_length(content: bytes) -> None:
    """pose-format counts a version 0.1 file's frames by its size, and so takes coordinates for confidences."""
    from pose_format.pose_header import PoseHeader
    from pose_format.utils.reader import BufferReader, ConstStructs

    reader = BufferReader(content)
    header = PoseHeader.read(reader)
    if round(header.version, 3) == 0.1:
        _, stated, people = reader.unpack(ConstStructs.triple_ushort)
        frames, rest = divmod(reader.bytes_left(), people * header.total_points() * (header.num_dims() + 1) * 4)
        if rest or stated not in (frames % 2**16, min(frames, 2**16 - 1)):  # the count has only 16 bits
            raise EOFError


def format_pose(poses: Poses, width: int, height: int) -> bytes:
    """An unknown frame rate is written as 0."""
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    assert poses.layout is not None
    components = [
        PoseHeaderComponent(
            name=_COMPONENTS.get(part.name, part.name),
            points=[point.upper() for point in part.points],
            limbs=[(part.points.index(a), part.points.index(b)) for a, b in part.edges],
            colors=[(255, 0, 0)],
            point_format="XYC",
        )
        for part in poses.layout.parts
    ]
    found = ~np.isnan(poses.keypoints[:, None, :, 0])
    body = NumPyPoseBody(poses.fps or 0, np.nan_to_num(poses.keypoints)[:, None], found.astype(np.float32))
    Pose(PoseHeader(0.2, PoseHeaderDimensions(width, height, 0), components), body).write(file := io.BytesIO())
    return file.getvalue()


def write_pose(path: Path, poses: Poses, width: int, height: int) -> None:
    write_file(path, format_pose(poses, width, height))


def _part(component: str, points: list[str], limbs: list[tuple[int, int]]) -> Part:
    known = _OPENPOSE_PARTS.get(component)
    if known and len(known.points) == len(points):
        return known
    names = tuple(point.lower() for point in points)
    edges = tuple((names[a], names[b]) for a, b in limbs if max(a, b) < len(names))
    return Part(_PARTS.get(component, component.lower()), names, edges)
