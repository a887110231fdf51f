"""Image sequences: clips kept as numbered frames, in a folder or in a folder inside a zip."""

import io
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from isharah.core.errors import InputError
from isharah.core.records import Video
from isharah.media.file_identity import file_version
from isharah.media.pictures import MAX_SIDE, Pixels, Size, check_size

MAX_FRAME_BYTES = 64 * 2**20

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP")

_Entries = NDArray[np.int64]  # [frames, 5]: checksum, size, packed size, position, compression method


def is_frame_folder(path: Path) -> bool:
    return path.is_dir() and any(_is_frame(child.name) and child.is_file() for child in path.iterdir())


def zip_clips(path: Path) -> dict[str, Video]:
    """Each folder of frames in a zip, at any depth, by the folder's own name."""
    clips: dict[str, Video] = {}
    for folder in sorted(_zip_folders(path), key=_natural):
        name = folder.rpartition("/")[2] or path.stem
        if name in clips:
            raise InputError(f"{path} holds two clips named '{name}': {clips[name].member} and {folder}.")
        clips[name] = Video(str(path), member=folder)
    if not clips:
        raise InputError(f"{path} holds no folder of frames.")
    return clips


def open_stills(video: Video) -> "Stills":
    return _Folder(video) if video.member is None else _ZipFolder(video)


class Stills:
    """An image sequence. It has a frame rate only if the `Video` gives one."""

    def __init__(self, video: Video, count: int) -> None:
        if not count:
            raise InputError(f"{video} holds no frames ({', '.join(_SUFFIXES)}).")
        if video.fps is not None and not video.fps > 0:
            raise InputError(f"{video}: the frame rate must be above 0, not {video.fps:g}.")
        self.video, self.fps = video, video.fps
        self.times: NDArray[np.float64] = np.arange(count) / (video.fps or np.nan)
        with self._picture(0) as picture:
            on_its_side = picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            self.size: Size = (picture.height, picture.width) if on_its_side else picture.size

    def __len__(self) -> int:
        return len(self.times)

    @property
    def digest(self) -> str:
        """A hash of the frames' CRCs and sizes, so a clip has the same one zipped and unzipped."""
        return xxhash.xxh3_128_hexdigest(np.array(self._checksums(), "<i8").tobytes())

    def read(self, span: range, size: Size, threads: int) -> Iterator[tuple[float | None, Pixels]]:
        for number in span:
            with self._picture(number) as picture:
                upright = ImageOps.exif_transpose(picture).convert("RGB")
                pixels = np.array(upright.resize(size, Image.Resampling.BILINEAR))
            yield float(self.times[number]) if self.fps else None, pixels

    @contextmanager
    def _picture(self, number: int) -> Iterator[Image.Image]:
        name = self._name(number)
        try:
            with Image.open(io.BytesIO(self._content(number)), formats=_FORMATS) as picture:
                check_size(name, picture.size)
                yield picture
        except Image.DecompressionBombError:
            raise InputError(f"{name} is past the limit of {MAX_SIDE} pixels a side.") from None
        except UnidentifiedImageError:
            raise InputError(f"{name} is not a picture.") from None
        except (OSError, SyntaxError, zlib.error, struct.error) as error:
            raise InputError(f"{name} is damaged or truncated: {error}.") from None

    def _check_bytes(self, sizes: list[int]) -> None:
        for number, size in enumerate(sizes):
            if size > MAX_FRAME_BYTES:
                limit = f"the limit for a frame is {MAX_FRAME_BYTES // 2**20} MiB"
                raise InputError(f"{self._name(number)} takes {size:,} bytes; {limit}.")

    def _name(self, number: int) -> str:
        raise NotImplementedError

    def _content(self, number: int) -> bytes:
        raise NotImplementedError

    def _checksums(self) -> _Entries | list[tuple[int, int]]:
        """CRC-32 and size of each frame."""
        raise NotImplementedError


class _Folder(Stills):
    def __init__(self, video: Video) -> None:
        files = [file for file in Path(video.path).iterdir() if _is_frame(file.name) and file.is_file()]
        self._files = sorted(files, key=lambda file: _natural(file.name))
        self._check_bytes([file.stat().st_size for file in self._files])
        super().__init__(video, len(files))

    def _name(self, number: int) -> str:
        return str(self._files[number])

    def _content(self, number: int) -> bytes:
        return self._files[number].read_bytes()

    def _checksums(self) -> list[tuple[int, int]]:
        return [(zlib.crc32(content), len(content)) for content in map(Path.read_bytes, self._files)]


class _ZipFolder(Stills):
    """Reads members by position. No handle stays open, so forked processes can't disturb each other."""

    def __init__(self, video: Video) -> None:
        self.video = video
        folder = (video.member or "").strip("/")
        self._entries = _zip_folders(Path(video.path)).get(folder, np.empty((0, 5), np.int64))
        self._check_bytes(self._entries[:, 1:3].max(axis=1).tolist())
        super().__init__(video, len(self._entries))

    def _name(self, number: int) -> str:
        return f"{self.video}, frame {number},"

    def _content(self, number: int) -> bytes:
        checksum, size, packed_size, position, method = self._entries[number].tolist()
        with Path(self.video.path).open("rb") as file:
            file.seek(position)
            name_length, extra_length = struct.unpack("<26xHH", file.read(30))
            file.seek(name_length + extra_length, io.SEEK_CUR)
            content = file.read(packed_size)
        if method == zipfile.ZIP_DEFLATED:
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, size + 1)
        if zlib.crc32(content) != checksum:
            raise OSError("its checksum is wrong")
        return content

    def _checksums(self) -> _Entries:
        return self._entries[:, :2]


def _zip_folders(path: Path) -> dict[str, _Entries]:
    try:
        return _read_directory(path, *file_version(path))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (zipfile.BadZipFile, NotImplementedError, OSError) as error:
        raise InputError(f"{path} is not a zip, or is truncated ({error}).") from None


@lru_cache(maxsize=64)
def _read_directory(path: Path, *_version: int) -> dict[str, _Entries]:
    """Kept as arrays: as ZipInfo objects, the 5.6 million frames of Isharah would take gigabytes."""
    folders = defaultdict(list)
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            folder, _, name = member.filename.replace("\\", "/").rpartition("/")
            if not _is_frame(name):
                continue
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path} is encrypted or not packed with Deflate. Unpack it first.")
            entry = (member.CRC, member.file_size, member.compress_size, member.header_offset)
            folders[folder.strip("/")].append((_natural(name), (*entry, member.compress_type)))
    return {
        folder: np.array([entry for _, entry in sorted(frames)], np.int64)
        for folder, frames in folders.items()
        if not re.search(r"(^|/)(__MACOSX(/|$)|\.[^./])", folder)
    }


def _is_frame(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


@lru_cache(maxsize=4096)  # every clip has the same frame names
def _natural(name: str) -> tuple[str | int, ...]:
    """A sort key that puts frame2 before frame10."""
    return tuple(int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name)))
