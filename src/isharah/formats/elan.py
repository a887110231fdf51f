"""ELAN's annotation files (EAF)."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

import numpy as np

from isharah.core.errors import InputError, about, some, unknown
from isharah.core.log import log
from isharah.core.records import Span
from isharah.core.text import decode
from isharah.formats.subtitles import milliseconds

LAST_ID = "lastUsedAnnotationId"

_LARGEST = 64 * 2**20  # bytes; an hour with a dozen tiers takes under 10 MB
_PER_SECOND = {"milliseconds": 1000, "PAL-frames": 25, "NTSC-frames": 30000 / 1001}
_SLOTS = ("TIME_SLOT_REF1", "TIME_SLOT_REF2")
_ASSOCIATION = "Symbolic_Association"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


class Tier(NamedTuple):
    spans: list[Span]  # in order of time, each tagged with its annotations on one-to-one dependent tiers
    parent: str | None = None
    participant: str | None = None
    estimated: bool = False  # whether any times are spread evenly, because the file gives only their order


class Link(NamedTuple):
    """A linked recording."""

    paths: list[str]  # where it was, relative to the file first, with forward slashes
    origin: float  # seconds to add to an annotation's time for the time in this recording


class Annotations(NamedTuple):
    tiers: dict[str, Tier]
    links: list[Link]


def read_elan(path: Path) -> Annotations:
    root = _parse(path)
    with about(path):
        rate = ticks_per_second(root)
        slots = {slot.get("TIME_SLOT_ID", ""): _seconds(slot, "TIME_VALUE", rate) for slot in root.iter("TIME_SLOT")}
        links = [
            Link(_link_paths(media), _seconds(media, "TIME_ORIGIN", rate) or 0.0)
            for media in root.iter("MEDIA_DESCRIPTOR")
        ]
        return Annotations(_read_tiers(root, slots, path), links)


def format_elan(tiers: Mapping[str, Sequence[Span]], media: Path | None, folder: Path) -> str:
    """An EAF 3.0 file to be kept in `folder`. A span's tag KEY goes on the dependent tier TIER/KEY."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=now, FORMAT="3.0", VERSION="3.0")
    header, order = SubElement(root, "HEADER", TIME_UNITS="milliseconds"), SubElement(root, "TIME_ORDER")
    if media:
        SubElement(header, "MEDIA_DESCRIPTOR", _describe(media, folder))
    numbers = count(1)
    elements, slots = tier_elements(tiers, "timed", numbers, count(1))
    order.extend(slots)
    root.extend(elements)
    # ELAN numbers new annotations from here, and would repeat an id if it were too low.
    SubElement(header, "PROPERTY", NAME=LAST_ID).text = str(next(numbers) - 1)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="timed", TIME_ALIGNABLE="true")
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="tag", TIME_ALIGNABLE="false", CONSTRAINTS=_ASSOCIATION)
    SubElement(root, "CONSTRAINT", STEREOTYPE=_ASSOCIATION, DESCRIPTION="1-1 association with a parent annotation")
    indent(root)
    return xml_text([root])


def tier_elements(
    tiers: Mapping[str, Sequence[Span]],
    kind: str,
    numbers: Iterator[int],
    slot_numbers: Iterator[int],
    ticks: Callable[[Span], tuple[int, int]] = milliseconds,
) -> tuple[list[Element], list[Element]]:
    """Tiers of the linguistic type `kind`, and their time slots in order. Tags' tiers have the type "tag"."""
    elements, slots = [], []
    edges: list[tuple[int, Element, str]] = []  # the time, the annotation, which of its slots

    def annotate(tier: Element, tag: str, value: str, **attributes: str) -> Element:
        annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes, ANNOTATION_ID=f"a{next(numbers)}")
        SubElement(annotation, "ANNOTATION_VALUE").text = value
        return annotation

    for name, spans in tiers.items():
        tier = Element("TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=kind)
        dependents = {
            key: Element("TIER", TIER_ID=f"{name}/{key}", LINGUISTIC_TYPE_REF="tag", PARENT_REF=name)
            for key in dict.fromkeys(key for span in spans for key in span.tags)
        }
        elements += [tier, *dependents.values()]
        for span in spans:
            timed = annotate(tier, "ALIGNABLE_ANNOTATION", span.label)
            edges += [(time, timed, slot) for time, slot in zip(ticks(span), _SLOTS, strict=True)]
            for key, value in span.tags.items():
                annotate(dependents[key], "REF_ANNOTATION", value, ANNOTATION_REF=timed.attrib["ANNOTATION_ID"])
    for time, timed, slot in sorted(edges, key=lambda edge: edge[0]):
        timed.set(slot, f"ts{next(slot_numbers)}")
        slots.append(Element("TIME_SLOT", TIME_SLOT_ID=timed.attrib[slot], TIME_VALUE=str(time)))
    return elements, slots


def xml_text(nodes: Iterable[Element]) -> str:
    text = "\n".join(tostring(node, "unicode").rstrip() for node in nodes)
    # A bare carriage return would be read back as a line feed.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub(" ", text)}\n'.replace("\r", "&#13;")


def ticks_per_second(root: Element) -> float:
    header = root.find("HEADER[@TIME_UNITS]")
    units = "milliseconds" if header is None else header.attrib["TIME_UNITS"]
    if units not in _PER_SECOND:
        raise unknown("time unit", units, _PER_SECOND)
    return _PER_SECOND[units]


def url_path(url: str) -> str:
    """A file's address as a path with forward slashes, still escaped."""
    return re.sub(r"^file:(//)?(/(?=[A-Za-z]:|\.\.?/))?", "", url.replace("\\", "/"))


def escaped(path: str) -> str:
    """ELAN leaves spaces and letters unescaped, but these characters would make an address invalid."""
    return re.sub(r"[%#\[\]]", lambda mark: f"%{ord(mark[0]):X}", path)


def url_paths(*urls: str | None) -> list[str]:
    """What the addresses may mean, since a per cent sign may be an escape or itself."""
    paths = [url_path(url) for url in urls if url]
    return list(dict.fromkeys(spelling for path in paths for spelling in (unquote(path), path)))


def _describe(media: Path, folder: Path) -> dict[str, str]:
    media = media.resolve()
    attributes = {"MEDIA_URL": unquote(media.as_uri()), "MIME_TYPE": mimetypes.guess_type(media)[0] or "unknown"}
    with suppress(ValueError):  # no relative path leads to another drive
        attributes["RELATIVE_MEDIA_URL"] = "./" + Path(os.path.relpath(media, folder.resolve())).as_posix()
    return {key: escaped(value) for key, value in attributes.items()}


def _parse(path: Path) -> Element:
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over {_LARGEST // 2**20} MB, which is too large for an ELAN file.")
    text = decode(path.read_bytes(), path)
    if "<!DOCTYPE" in text:  # the only place for entities, which can fill the memory or name other files
        raise InputError(f"{path} declares a DOCTYPE or XML entities, which ELAN files never do.")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise InputError(f"{path} is damaged, or not an ELAN file: {error}.") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path} is not an ELAN file: its root element is {root.tag}.")
    return root


def _seconds(element: Element, attribute: str, rate: float) -> float | None:
    value = element.get(attribute, "").strip()
    if value and not re.fullmatch(r"-?\d{1,15}(\.\d*)?", value):
        raise InputError(f"the {attribute} '{value}' of {element.get('TIME_SLOT_ID', 'a recording')} is not a number.")
    return float(value) / rate if value else None


def _link_paths(media: Element) -> list[str]:
    return url_paths(media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL"))


def _read_tiers(root: Element, slots: dict[str, float | None], path: Path) -> dict[str, Tier]:
    constraints = {kind.get("LINGUISTIC_TYPE_ID"): kind.get("CONSTRAINTS") for kind in root.iter("LINGUISTIC_TYPE")}
    unaligned = {slot for slot, time in slots.items() if time is None}
    by_order = _times_by_order(slots)
    known: dict[str, Span] = {}  # by annotation id
    tiers: dict[str, Tier] = {}
    dangling = []
    for name, tier in _in_order(root.iter("TIER"), "TIER_ID", "PARENT_REF").items():
        parent = tier.get("PARENT_REF")
        timed = _by_id(tier.iter("ALIGNABLE_ANNOTATION"), "ANNOTATION_ID")
        edges = {key: (each.get(_SLOTS[0], ""), each.get(_SLOTS[1], "")) for key, each in timed.items()}
        _spread(dict(edges.values()), slots)
        spans = {}
        for key, pair in edges.items():
            start, end = (by_order.get(slot) if slots.get(slot) is None else slots[slot] for slot in pair)
            if start is not None and end is not None:
                spans[key] = Span(start, end, _value(timed[key]))
        estimated = any(slot in unaligned for pair in edges.values() for slot in pair)

        references = _in_order(tier.iter("REF_ANNOTATION"), "ANNOTATION_ID", "PREVIOUS_ANNOTATION")
        children: dict[str, dict[str, str]] = defaultdict(dict)
        for key, reference in references.items():
            children[reference.get("ANNOTATION_REF", "")][key] = _value(reference)
        for owner in children.keys() & known.keys():
            whole, values = known[owner], children[owner]
            times = np.linspace(whole.start, whole.end, len(values) + 1).tolist()
            spans |= {key: Span(times[at], times[at + 1], values[key]) for at, key in enumerate(values)}
            estimated |= len(values) > 1 or (parent in tiers and tiers[parent].estimated)
            if constraints.get(tier.get("LINGUISTIC_TYPE_REF")) == _ASSOCIATION:
                whole.tags[name.removeprefix(f"{parent}/")] = " ".join(values.values())

        dangling += [key for key in (*timed, *references) if key not in spans]
        known |= spans
        in_time = sorted(spans.values(), key=lambda span: (span.start, span.end))
        tiers[name] = Tier(in_time, parent, tier.get("PARTICIPANT") or None, estimated)
    if dangling:
        log.warning(f"{path}: left out, since the time or parent that they refer to is missing: {some(dangling)}.")
    return {name: tiers[name] for name in _by_id(root.iter("TIER"), "TIER_ID")}


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "")


def _by_id(elements: Iterable[Element], attribute: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in elements:
        if found.setdefault(key := element.get(attribute, ""), element) is not element:
            raise InputError(f"the {attribute} '{key}' occurs twice.")
    return found


def _in_order(elements: Iterable[Element], attribute: str, before: str) -> dict[str, Element]:
    """Elements by id, each after the one that its attribute `before` names."""
    found = _by_id(elements, attribute)
    graph = {key: [each.attrib[before]] if each.get(before) in found else [] for key, each in found.items()}
    try:
        return {key: found[key] for key in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        raise InputError(f"{before} goes round in a circle: {some(error.args[1])}.") from None


def _spread(following: dict[str, str], slots: dict[str, float | None]) -> None:
    """Time a tier's unaligned slots evenly along each chain of annotations between two timed slots."""
    for first in list(following):
        if (start := slots.get(first)) is not None:
            chain = [first]
            while chain[-1] in following and (len(chain) == 1 or slots.get(chain[-1]) is None):
                chain.append(following.pop(chain[-1]))
            if len(chain) > 2 and (end := slots.get(chain[-1])) is not None:
                slots.update(zip(chain, np.linspace(start, end, len(chain)).tolist(), strict=True))


def _times_by_order(slots: Mapping[str, float | None]) -> dict[str, float]:
    """For unaligned slots on no such chain: times from their places in the file's list of slots."""
    timed = {at: time for at, time in enumerate(slots.values()) if time is not None}
    times = np.interp(range(len(slots)), list(timed), list(timed.values())).tolist() if timed else []
    return dict(zip(slots, times, strict=False))
