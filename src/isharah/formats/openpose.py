"""OpenPose's JSON, in which each frame lists its people in no fixed order."""

import codecs
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError
from isharah.core.layouts import OPENPOSE67
from isharah.core.records import Poses
from isharah.formats.npy import to_keypoints

People = NDArray[np.float64]  # [people, points, 3]: x, y and confidence
_Track = dict[int, NDArray[np.float64]]  # one person, by frame

_BODY, _LEFT, _RIGHT = OPENPOSE67.slices
_COCO18 = [*range(8), *range(9, 19)]  # where the older model's points are in BODY_25
_ARMS = [*OPENPOSE67.indices("body", ("left_wrist", "right_wrist")), *range(_LEFT.start, _RIGHT.stop)]
_MOST_PEOPLE = 64
_CLEARLY = 1.5  # times the next person's score


class _Person(msgspec.Struct):
    pose_keypoints_2d: list[float]
    hand_left_keypoints_2d: list[float] = []
    hand_right_keypoints_2d: list[float] = []


class _Frame(msgspec.Struct):
    people: list[_Person]


_DECODER = msgspec.json.Decoder(_Frame)


def parse_people(content: bytes) -> People:
    try:
        listed = _DECODER.decode(content.removeprefix(codecs.BOM_UTF8)).people
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is truncated, or is not OpenPose's JSON: {error}") from None
    if len(listed) > _MOST_PEOPLE:
        raise InputError(f"it lists {len(listed):,} people, and the limit is {_MOST_PEOPLE}")
    people = np.zeros((len(listed), len(OPENPOSE67), 3))
    for row, person in zip(people, listed, strict=True):
        body = _COCO18 if len(person.pose_keypoints_2d) == 3 * len(_COCO18) else _BODY
        for place, field in zip((body, _LEFT, _RIGHT), _Person.__struct_fields__, strict=True):
            if values := getattr(person, field):
                if len(values) != row[place].size:
                    raise InputError(f"{field} has {len(values)} numbers, and not {row[place].size}")
                row[place] = np.array(values).reshape(-1, 3)
    people[people[..., 2] <= 0] = 0
    return people[people[..., 2].any(axis=1)]


def signer_of(frames: Sequence[People]) -> Poses:
    """Of several people, the one who is clearly the signer."""
    track = {at: people[0] for at, people in enumerate(frames) if len(people)}
    if any(len(people) > 1 for people in frames):
        with np.errstate(all="ignore"):
            (best, track), (next_best, other), *_ = sorted(
                ((_prominence(each), each) for each in _follow(frames)), key=lambda scored: -scored[0]
            )
        if best < _CLEARLY * next_best:
            places = " and ".join(
                f"{_centres(np.stack(list(each.values())))[:, 0].mean():.4g}" for each in (track, other)
            )
            raise InputError(f"either of two people may be the signer, at x = {places}; keep only one in the files")
    points = np.zeros((len(frames), len(OPENPOSE67), 3))
    for at, person in track.items():
        points[at] = person
    return Poses(to_keypoints(points), OPENPOSE67).checked()


def _follow(frames: Sequence[People]) -> list[_Track]:
    """Each person continues the nearest track that was last seen within the size of their body."""
    tracks: list[_Track] = []
    recent: dict[int, NDArray[np.float64]] = {}  # the last centre of each, the latest seen last
    for at, people in enumerate(frames):
        centres, known, owners = _centres(people), list(recent), dict[int, int]()
        if known:
            distances = np.linalg.norm(centres[:, None] - np.stack(list(recent.values())), axis=2)
            near = np.argwhere(distances <= 2 * _sizes(people)[:, None])
            for person, place in near[np.argsort(distances[tuple(near.T)])].tolist():
                if person not in owners and known[place] in recent:
                    owners[person] = known[place]
                    del recent[known[place]]
        for person, points in enumerate(people):
            if (owner := owners.get(person, len(tracks))) == len(tracks):
                tracks.append({})
            tracks[owner][at], recent[owner] = points, centres[person]
        recent = dict(list(recent.items())[-_MOST_PEOPLE:])
    return tracks


def _prominence(track: _Track) -> float:
    """Higher for someone who is large, is found often and surely, and whose hands move about their body."""
    person = np.stack(list(track.values()))
    weights, arms = person[:, _ARMS, 2:], person[:, _ARMS, :2] - _centres(person)[:, None]
    usual = np.nan_to_num((arms * weights).sum(axis=0) / weights.sum(axis=0))
    reach = np.nan_to_num(np.sqrt(((arms - usual) ** 2 * weights).sum() / weights.sum()))
    return float(person[..., 2].sum() * (reach + _sizes(person).mean() / 20))


def _centres(people: People) -> NDArray[np.float64]:
    """[people, 2]: of the body's points."""
    found = people[:, _BODY, 2:] > 0
    return np.asarray(people[:, _BODY, :2].sum(axis=1) / np.maximum(found.sum(axis=1), 1))


def _sizes(people: People) -> NDArray[np.float64]:
    """[people]: how far the body's points are from their centre, as a root mean square."""
    found = people[:, _BODY, 2] > 0
    squares = ((people[:, _BODY, :2] - _centres(people)[:, None]) ** 2).sum(axis=2)
    return np.asarray(np.sqrt((squares * found).sum(axis=1) / np.maximum(found.sum(axis=1), 1)))
