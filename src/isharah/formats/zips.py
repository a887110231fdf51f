"""Zips that are small enough to unpack in memory."""

import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from isharah.core.errors import InputError


def unzip(file: Path | BinaryIO, source: object, megabytes: int, kind: str = "zip") -> dict[str, bytes]:
    """Each file's content, by its name in the zip."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > megabytes << 20:
                raise InputError(f"{source} unpacks to more than the limit of {megabytes} MB.")
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise InputError(f"{source} is not packed with Deflate. Unpack it first.")
            # Without a size, zipfile would unpack a gigabyte before it noticed that the stated one is false.
            return {member.filename: archive.open(member).read(member.file_size) for member in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{source} is not a readable {kind}: {error}.") from None
