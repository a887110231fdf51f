"""A user's own keypoint layout, as TOML."""

from pathlib import Path

import msgspec

from isharah.core.errors import InputError, unknown
from isharah.core.keypoints import Layout, Part
from isharah.core.layouts import LAYOUTS, custom_layout
from isharah.core.text import decode


class _LayoutFile(msgspec.Struct, forbid_unknown_fields=True):
    part: tuple[Part, ...]
    name: str | None = None


def find_layout(name_or_file: str) -> Layout:
    if name_or_file in LAYOUTS:
        return LAYOUTS[name_or_file]
    path = Path(name_or_file)
    if not path.is_file():
        raise unknown("layout or layout file", name_or_file, LAYOUTS)
    text = decode(path.read_bytes(), path)
    try:
        stated = msgspec.toml.decode(text, type=_LayoutFile)
        return custom_layout(stated.name or path.name, stated.part)
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{path} is not a valid layout: {error}.") from None
