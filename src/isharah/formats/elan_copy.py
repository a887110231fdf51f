"""A copy of someone's ELAN file, with tiers added and the rest as it was."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import accumulate, count
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring, indent

from isharah.core.records import Span
from isharah.core.text import decode
from isharah.formats.elan import LAST_ID, escaped, ticks_per_second, tier_elements, url_path, url_paths, xml_text

_OURS = "isharah"  # the new tiers' linguistic type and annotator
_COUNTERS = (LAST_ID, "lastUsedAnnotation")  # ELAN's and pympi's
_FIRST = ("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE")  # of the root's children, in the schema's order
_LINKS = {  # a linked file's full and relative address
    "MEDIA_DESCRIPTOR": ("MEDIA_URL", "RELATIVE_MEDIA_URL"),
    "LINKED_FILE_DESCRIPTOR": ("LINK_URL", "RELATIVE_LINK_URL"),
}
_ADDRESSES = {  # by the XPath of the elements that have them
    "HEADER": ("MEDIA_FILE",),
    "HEADER/MEDIA_DESCRIPTOR": (*_LINKS["MEDIA_DESCRIPTOR"], "EXTRACTED_FROM"),
    "HEADER/LINKED_FILE_DESCRIPTOR": (*_LINKS["LINKED_FILE_DESCRIPTOR"], "ASSOCIATED_WITH"),
    "EXTERNAL_REF[@TYPE='ecv']": ("VALUE",),
    "EXTERNAL_REF[@TYPE='resource_url']": ("VALUE",),
}


def with_tiers(original: Path, tiers: Mapping[str, Sequence[Span]], folder: Path) -> str:
    """The text of a copy to be kept in `folder`, of a file that `read_elan` accepts.

    The tiers' names must be free, and their spans in order, untagged and on the file's own clock.
    """
    text = re.sub(r"^\s*<\?xml\s.*?\?>", "", decode(original.read_bytes(), original), flags=re.DOTALL)
    parser = XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True))
    nodes = fromstring(f"<file>{text}</file>", parser)  # wrapped, to keep any comments outside the root
    (root,) = nodes.findall("ANNOTATION_DOCUMENT")
    header, order = (_section(root, tag) for tag in ("HEADER", "TIME_ORDER"))
    counters = [each for each in header.findall("PROPERTY") if each.get("NAME") in _COUNTERS]
    # References count too, so that one that dangles doesn't come to mean an annotation of ours.
    ids = [word for each in root.iter() for value in each.attrib.values() for word in value.split()]
    numbers = _numbers_after("a", [*ids, *(f"a{(each.text or '').strip()}" for each in counters)])
    kind = free_name(_OURS, {each.get("LINGUISTIC_TYPE_ID", "") for each in root.iter("LINGUISTIC_TYPE")})
    ticked = {name: list(_in_ticks(spans, ticks_per_second(root))) for name, spans in tiers.items()}
    elements, slots = tier_elements(
        ticked, kind, numbers, _numbers_after("ts", ids), lambda span: (int(span.start), int(span.end))
    )

    _add_slots(order, slots)
    for tier in elements:
        tier.set("ANNOTATOR", _OURS)
        _add_section(root, tier)
    _add_section(root, Element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true"))
    if not any(each.get("NAME") == LAST_ID for each in counters):
        counters.append(Element("PROPERTY", NAME=LAST_ID))
        header.append(counters[-1])
    last = str(next(numbers) - 1)
    for counter in counters:
        counter.text = last
    _rebase_links(root, original.parent.resolve(), folder.resolve())
    return xml_text(nodes)


def free_name(name: str, taken: Collection[str]) -> str:
    """NAME, or else NAME-2 and so on."""
    folded = {each.casefold() for each in taken}
    choices = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in choices if each.casefold() not in folded)


def _numbers_after(prefix: str, ids: Iterable[str]) -> Iterator[int]:
    numbered = re.compile(prefix + r"([0-9]{1,18})")
    return count(1 + max((int(found[1]) for each in ids if (found := numbered.fullmatch(each))), default=0))


def _in_ticks(spans: Iterable[Span], rate: float) -> Iterator[Span]:
    """Rounded so that each has a length and none overlap, as ELAN requires."""
    end = 0
    for span in spans:
        start = max(end, round(span.start * rate))
        end = max(start + 1, round(span.end * rate))
        yield Span(start, end, span.label)


def _section(root: Element, tag: str) -> Element:
    if (found := root.find(tag)) is None:
        _add_section(root, found := Element(tag))
    return found


def _add_section(root: Element, section: Element) -> None:
    """After the others of its kind."""
    earlier = _FIRST[: _FIRST.index(section.tag) + 1]
    at = max((at + 1 for at, each in enumerate(root) if each.tag in earlier), default=0)
    if space := (root.text or "").partition("\n")[2]:
        indent(section, space, level=1)
    section.tail = root.text
    root.insert(at, section)


def _add_slots(order: Element, slots: Sequence[Element]) -> None:
    """In order of time. Theirs keep their order, and an unaligned one stays next to the one before it."""

    def timed(elements: Sequence[Element]) -> Iterator[tuple[float, Element]]:
        times = (float(each.get("TIME_VALUE", "").strip() or 0) for each in elements)
        return zip(accumulate(times, max), elements, strict=True)

    theirs = list(order)
    order[:] = [slot for _, slot in merge(timed(theirs), timed(slots), key=lambda pair: pair[0])]
    closing = theirs[-1].tail if theirs else order.text
    for slot in order:
        slot.tail = closing if slot is order[-1] else order.text


def _rebase_links(root: Element, old: Path, new: Path) -> None:
    """Make each address that was relative to the folder `old` lead to the same file from `new`."""
    if old == new:
        return
    for tag, (full, relative) in _LINKS.items():
        for link in root.iter(tag):
            # Where neither address leads anywhere, ELAN looks for the file's name beside its own file.
            paths = url_paths(link.get(relative), link.get(full))
            if not any(os.path.isfile(old / path) for path in paths):  # noqa: PTH113  no error if forbidden
                names = (posixpath.basename(path) for path in paths)
                if name := next((each for each in names if os.path.isfile(old / each)), None):  # noqa: PTH113
                    link.set(relative, escaped(name))
    try:
        way = Path(os.path.relpath(old, new)).as_posix()
    except ValueError:  # no relative path leads to another drive
        way = old.as_posix()
    for xpath, attributes in _ADDRESSES.items():
        for element in root.findall(xpath):
            for attribute in attributes:
                path = url_path(element.get(attribute, ""))
                if path and not re.match(r"/|[A-Za-z][\w+.-]*:", path):
                    moved = posixpath.normpath(f"{escaped(way)}/{path}")
                    is_full = PureWindowsPath(moved).is_absolute()
                    element.set(attribute, ("file:///" if is_full else "" if moved.startswith("../") else "./") + moved)
