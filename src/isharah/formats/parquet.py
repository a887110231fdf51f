"""MediaPipe's points in Parquet, as Kaggle's two ASL contests keep them.

The long form has a row for each point: `frame`, `type`, `landmark_index`, `x` and `y`. The wide form has a row for each
frame, with columns such as `x_right_hand_0`. In either, `sequence_id` tells several clips apart.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError, gist, some
from isharah.core.keypoints import Layout
from isharah.core.layouts import HOLISTIC, MEDIAPIPE_PARTS, mediapipe_layout
from isharah.core.records import Poses
from isharah.core.text import clean
from isharah.formats.keypoint_folder import check_unpacked, spaced
from isharah.formats.npy import to_keypoints

Rows = NDArray[np.intp]

_LONG = ("frame", "type", "landmark_index", "x", "y")
_WIDE = re.compile(rf"([xy])_({'|'.join(MEDIAPIPE_PARTS)})_(\d{{1,4}})")
_SEQUENCE = "sequence_id"
_MOST_SEQUENCES = 200_000
_COLUMNS_AT_ONCE = 1 << 25  # bytes


def parquet_clips(path: Path, megabytes: int) -> dict[str, Callable[[], Poses]]:
    with _opened(path, megabytes) as table:
        read = _long_form(table) if set(_LONG) <= set(table.names) else _wide_form(table)
        return {name: partial(read, rows) for name, rows in _sequences(table).items()}


def sequence_ids(path: Path, megabytes: int) -> list[str]:
    with _opened(path, megabytes) as table:
        return list(_sequences(table))


@contextmanager
def _opened(path: Path, megabytes: int) -> Iterator["_Table"]:
    import pyarrow as pa

    try:
        with path.open("rb") as file:  # given a name, pyarrow might take it for an address
            yield _Table(file, megabytes)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"it is truncated, or is not a Parquet file: {gist(error)}") from None


def _sequences(table: "_Table") -> dict[str, Rows]:
    if _SEQUENCE not in table.names:
        return {"": np.arange(table.rows)}
    names, codes = table.categories(_SEQUENCE)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {name: rows for name, rows in zip(names, groups, strict=False) if len(rows)}


class _Table:
    """Sizes and types are checked before anything is unpacked."""

    def __init__(self, file: BinaryIO, megabytes: int) -> None:
        import pyarrow.parquet as pq

        self.megabytes, stated = megabytes, pq.read_metadata(file)
        groups = [stated.row_group(at) for at in range(stated.num_row_groups)]
        self.rows: int = sum(group.num_rows for group in groups)
        if self.rows <= 0:
            raise InputError("the keypoints have no frames")
        if max(sum(group.total_byte_size for group in groups), self.rows * stated.num_columns * 4) > megabytes << 20:
            raise InputError(f"it unpacks to more than the limit of {megabytes:,} MB")
        schema = stated.schema.to_arrow_schema()
        self.names, self._types = schema.names, dict(zip(schema.names, schema.types, strict=True))
        if len(self._types) < len(self.names):
            raise InputError("it has two columns of one name")
        repeated = [name for name in ("type", _SEQUENCE) if name in self._types and not self._types[name].num_fields]
        self._file = pq.ParquetFile(file, metadata=stated, read_dictionary=repeated)

    def coordinates(self, names: list[str]) -> NDArray[np.float32]:
        """[columns, rows]. A few columns are unpacked at a time, since one of Kaggle's files holds a gigabyte."""
        values = np.empty((len(names), self.rows), np.float32)
        step = _COLUMNS_AT_ONCE // (8 * self.rows) + 1
        for first in range(0, len(names), step):
            for at, column in enumerate(self._read(names[first : first + step], "float|double|halffloat|null"), first):
                with np.errstate(over="ignore"):
                    values[at] = column.to_numpy()
        return values

    def whole_numbers(self, name: str) -> NDArray[np.int64]:
        (column,) = self._read([name], "float|double")
        values = column.to_numpy()
        if len(bad := np.flatnonzero(~((abs(values) < 2.0**53) & (values == np.round(values))))):
            raise InputError(f"row {bad[0] + 1}: {name} must be a whole number, not {values[bad[0]]}")
        return np.asarray(values, np.int64)

    def categories(self, name: str) -> tuple[list[str], Rows]:
        """The distinct values, and each row's place among them."""
        (column,) = self._read([name], r"(large_)?string|dictionary<.*")
        if column.null_count:
            raise InputError(f"row {column.is_null().to_numpy().argmax() + 1} has no {name}")
        coded = column.dictionary_encode().unify_dictionaries().combine_chunks()
        if len(coded.dictionary) > _MOST_SEQUENCES:
            raise InputError(f"it has {len(coded.dictionary):,} values of {name}, and the limit is {_MOST_SEQUENCES:,}")
        names = [clean(str(each)) for each in coded.dictionary.to_pylist()]
        if len(set(names)) < len(names):
            raise InputError(f"two values of {name} differ only in spaces or hidden marks")
        return names, coded.indices.to_numpy().astype(np.intp)

    def _read(self, names: list[str], other_types: str) -> Iterable[Any]:
        for name in names:
            if not re.fullmatch(rf"u?int\d+|{other_types}", str(self._types[name])):
                raise InputError(f"its column {name} can't be of the type {self._types[name]}")
        table = self._file.read(names, use_threads=False)
        if table.num_rows != self.rows:
            raise InputError("it is damaged: it doesn't have the rows that it states")
        return [table[name] for name in names]


def _long_form(table: _Table) -> Callable[[Rows], Poses]:
    (types, codes), indices = table.categories("type"), table.whole_numbers("landmark_index")
    if strangers := set(types) - MEDIAPIPE_PARTS.keys():
        raise InputError(f"its types must be {', '.join(MEDIAPIPE_PARTS)}, not {some(sorted(strangers))}")
    # Points that weren't found may have no rows, so the rows don't tell what was tracked.
    layout = mediapipe_layout({"face": max(len(HOLISTIC.indices("face")), int(indices.max()) + 1)})
    places = np.empty(table.rows, np.intp)
    for code, name in enumerate(types):
        places[codes == code] = _places(layout, name, indices[codes == code])
    numbers, values = table.whole_numbers("frame"), table.coordinates(["x", "y"])

    def read(rows: Rows) -> Poses:
        distinct, frames = np.unique(numbers[rows], return_inverse=True)
        check_unpacked(distinct, len(layout) * 8, table.megabytes)
        cells = frames * len(layout) + places[rows]
        if (counts := np.bincount(cells)).max() > 1:
            frame, place = divmod(counts.argmax(), len(layout))
            raise InputError(f"frame {distinct[frame]} has {'.'.join(layout.points[place])} more than once")
        points = np.full((len(distinct) * len(layout), 2), np.nan, np.float32)
        points[cells] = values[:, rows].T
        return spaced(Poses(to_keypoints(points.reshape(len(distinct), -1, 2)), layout).checked(), distinct)

    return read


def _wide_form(table: _Table) -> Callable[[Rows], Poses]:
    found = [match for name in table.names if (match := _WIDE.fullmatch(name))]
    if not found:
        raise InputError(
            f"it has neither columns {', '.join(_LONG)} nor ones such as x_right_hand_0, but: {some(table.names, 8)}"
        )
    points = list(dict.fromkeys((match[2], int(match[3])) for match in found))
    names = [f"{axis}_{part}_{index}" for part, index in points for axis in "xy"]
    if absent := set(names) - set(table.names):
        raise InputError(f"it lacks the columns {some(sorted(absent))}")
    layout = mediapipe_layout({MEDIAPIPE_PARTS[part]: index + 1 for part, index in sorted(points)})
    places = [_places(layout, part, np.array([index]))[0] for part, index in points]
    numbers = table.whole_numbers("frame") if "frame" in table.names else np.arange(table.rows)
    values = table.coordinates(names)

    def read(rows: Rows) -> Poses:
        distinct, firsts, counts = np.unique(numbers[rows], return_index=True, return_counts=True)
        if counts.max() > 1:
            raise InputError(f"frame {distinct[counts.argmax()]} has several rows; tell clips apart with {_SEQUENCE}")
        check_unpacked(distinct, len(layout) * 8, table.megabytes)
        keypoints = np.full((len(rows), len(layout), 2), np.nan, np.float32)
        keypoints[:, places] = values[:, rows[firsts]].T.reshape(len(rows), -1, 2)
        return spaced(Poses(to_keypoints(keypoints), layout).checked(), distinct)

    return read


def _places(layout: Layout, kind: str, indices: NDArray[np.int64]) -> Rows:
    own = np.array(layout.indices(MEDIAPIPE_PARTS[kind]))
    if len(bad := indices[(indices < 0) | (indices >= len(own))]):
        raise InputError(f"MediaPipe's {kind} has no point {bad[0]}")
    return own[indices]
