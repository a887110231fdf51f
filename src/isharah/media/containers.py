"""Opening a video file with FFmpeg safely, and telling whether all of it is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from isharah.core.errors import InputError
from isharah.media.pictures import MAX_SIDE, check_size

# FFmpeg gets an open file and no protocol to open another with. Playlists are not among these formats;
# the sound formats are there only so that the message can say what the file is.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,wav,mp3,aac,flac"
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The container and its main video stream. FFmpeg's errors inside the block become InputError."""
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options=_OPTIONS)
        except (av.FFmpegError, OSError):
            raise InputError(f"{path} is not a video, or not in a format that can be read.") from None
        with container:
            try:
                yield container, _main_stream(path, container)
            except av.FFmpegError as error:
                raise InputError(f"{path} is damaged or truncated: {error.strerror}.") from None


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    covers = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    streams = [stream for stream in container.streams.video if not stream.disposition & covers]
    if not streams:
        raise InputError(f"{path} has {'only audio and ' if container.streams.audio else ''}no video.")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise InputError(f"{path} is in a video codec that can't be decoded.")
    stream = max(streams, key=_prominence)
    check_size(path, (stream.codec_context.width, stream.codec_context.height))
    stream.codec_context.options = {"max_pixels": str(MAX_SIDE * (MAX_SIDE + 64))}  # the size can change later
    return stream


def _prominence(stream: av.VideoStream) -> tuple[bool, bool, int]:
    area = stream.codec_context.width * stream.codec_context.height
    return stream.frames != 1, bool(stream.disposition & Disposition.default), area


def check_complete(path: Path) -> None:
    """Compare the lengths that a file states with its size. FFmpeg would just stop early, in silence."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            raise InputError(f"{path} is empty.")
        head = file.read(512)
        if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
            complete = _mp4_complete(file, size)
        elif head[:4] == b"\x1a\x45\xdf\xa3":
            complete = _matroska_complete(file, size)
        elif head[:4] == b"RIFF" and head[8:12] == b"AVI ":
            stated = int.from_bytes(head[4:8], "little")
            complete = stated + 8 <= size or stated == 0xFFFFFFFF  # the latter was written to a pipe
        else:  # a transport stream is whole packets of 188 bytes, or of 192 from a camcorder
            packets = [length for length in (188, 192) if head[length - 188 :: length] == b"GGG"]
            complete = all(size % length == 0 for length in packets)
    if not complete:
        raise InputError(f"{path} is truncated: it ends too soon. Copy it from the camera again.")


def _mp4_complete(file: BinaryIO, size: int) -> bool:
    position, seen = 0, set()
    while position + 8 <= size:
        file.seek(position)
        header = file.read(16)
        length, kind = int.from_bytes(header[:4]), header[4:8]
        length = {0: size - position, 1: int.from_bytes(header[8:])}.get(length, length)
        if length < 8 or position + length > size:  # some phones append a trailer that is no box
            return b"moov" in seen and kind not in (b"mdat", b"moof")
        seen.add(kind)
        position += length
    return bool(seen & {b"moov", b"meta"})


def _matroska_complete(file: BinaryIO, size: int) -> bool:
    position = 0
    while position < size:
        file.seek(position)
        header = file.read(12).ljust(17, b"\0")
        id_bytes = 9 - header[0].bit_length()
        length_bytes = 9 - header[id_bytes].bit_length()
        unknown = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + length_bytes]) & unknown
        if header[:4] == b"\x18\x53\x80\x67" and length != unknown:  # the segment, which holds everything
            return position + id_bytes + length_bytes + length <= size
        # A browser leaves the lengths of segments and clusters unknown: step inside those.
        position += id_bytes + length_bytes + (0 if length == unknown else length)
    return position == size
