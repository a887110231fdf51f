"""Which of a table's columns holds what."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from isharah.core.errors import InputError, some, unknown
from isharah.core.log import log
from isharah.core.text import clean, spelling_key
from isharah.formats.samples import OWN_COLUMNS
from isharah.formats.table import Table

Columns = Mapping[str, str]  # the table's name for a column, by ours

# Other names for the labels, as `spelling_key` gives them and with a hyphen between words.
_SYNONYMS = {
    "gloss": re.compile(
        r"((sign|sentence|label)-?)?gloss(es|en)?(-?(sequence|seq|label|sentence|annotation)s?)?|glosse|glos"
        r"|(class-|sign-)?labels?|annotations?|orth|(ال)?(اشاره|اشارات|تسميه)|标签"
    ),
    "text": re.compile(r"texts|translations?|(written|spoken|sentence)-text|(ال)?(نص|ترجمه)|文本|翻译"),
}
_LAST_RESORT = re.compile(r"(sign|word|class)(e?s|-?name)?|target")  # glosses only where nothing else is a label


def chosen_columns(stated: Columns) -> Columns:
    """What the user asked for, in a table's spelling."""
    columns = {clean(own).lower(): clean(name).lower() for own, name in stated.items()}
    if unknown_names := columns.keys() - OWN_COLUMNS:
        raise unknown("column", min(unknown_names), sorted(OWN_COLUMNS))
    return columns


def with_own_names(table: Table, chosen: Columns) -> Table:
    """Rename the `chosen` columns, and labels that go by another usual name. A column that loses its name gains '_'."""
    for name in chosen.values():
        table.require(name)
    sources = dict(chosen)
    for own, pattern in (*_SYNONYMS.items(), ("gloss", _LAST_RESORT)):
        free = [name for name in table.columns if name not in sources.values()]
        taken = {*sources, *free}
        if own in taken or (pattern is _LAST_RESORT and "text" in taken):
            continue
        found = [name for name in free if pattern.fullmatch(spelling_key(name).replace(" ", "-"))]
        if len(found) > 1:
            raise InputError(
                f"{table.source}: several columns could be the {own}: {some(found)}. Choose with --column {own}=NAME."
            )
        if found:
            log.info(f"{table.source}: taking the column '{found[0]}' as '{own}'; --column {own}=NAME chooses another.")
            sources[own] = found[0]
    kept = [name for name in table.columns if name not in sources.values()]
    for own in sorted(OWN_COLUMNS - {*kept, *sources}):
        for near in get_close_matches(own, set(kept) - OWN_COLUMNS, n=1, cutoff=0.8):
            log.warning(f"{table.source}: the column '{near}' is kept as an attribute. Did you mean '{own}'?")
    if not sources:
        return table
    sources = {f"{name}_" if name in sources else name: name for name in kept} | sources
    rows = {at: {own: row[name] for own, name in sources.items() if name in row} for at, row in table.rows.items()}
    return Table(table.source, list(sources), rows)
