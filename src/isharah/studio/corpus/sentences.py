"""The sentences to be signed, and the reference video of each."""

import json
import re
import unicodedata
from pathlib import Path

import msgspec

from isharah.core.errors import raise_all, unknown
from isharah.core.text import clean, spelling_key
from isharah.formats.samples import renamed, row_samples
from isharah.formats.table import Table, parse_table
from isharah.studio.corpus.digits import latin_digits
from isharah.studio.corpus.errors import RefusalError
from isharah.studio.corpus.history import changing
from isharah.studio.corpus.store import PAGE, Corpus, Row
from isharah.studio.corpus.uses import REFERENCED

_COLUMNS = {name: name for name in ("text", "topic", "source_text", "source_gloss")} | {"gloss": "listed_gloss"}
_ARABIC_HEADERS = {
    "id": ("المعرّف", "المعرف", "معرف", "الرقم", "رقم", "رقم الجملة"),
    "text": ("النص", "نص", "الجملة", "جملة"),
    "topic": ("الموضوع", "موضوع"),
    "gloss": ("رموز الإشارات", "الرموز", "الرمز", "الترميز"),
    "source_text": ("النص الأصلي",),
    "source_gloss": ("الرموز الأصلية",),
}
FILTERS = {
    "all": "1",
    "unrecorded": f"NOT {REFERENCED} AND NOT retired",
    "unapproved": "approver IS NULL AND NOT retired",
    "duplicates": "duplicate_of IS NOT NULL",
}


class Added(msgspec.Struct, frozen=True):
    added: int
    changed: int
    unchanged: int
    duplicates: dict[str, str]  # of this table's sentences: the earlier one with the same text or glosses
    ignored: list[str]  # columns


def add_table(corpus: Corpus, path: Path, *, force: bool = False) -> Added:
    return add_sentences(corpus, path.read_bytes(), str(path), force=force)


def add_sentences(corpus: Corpus, content: bytes, source: str, *, force: bool = False) -> Added:
    """Add a spreadsheet's rows: all of them or, if any is bad, none. `force` lets a row change a known sentence."""
    problems: list[str] = []
    rows, ignored = _read(content, source, problems)
    added = changed = 0
    with changing(corpus, None, "import") as change:
        stored = corpus.rows("SELECT * FROM sentences")
        known = {latin_digits(each["code"]): each for each in stored} | {each["code"]: each for each in stored}
        for number, row in rows.items():
            if (old := known.get(row["code"]) or known.get(latin_digits(row["code"]))) is None:
                row = dict.fromkeys(_COLUMNS.values(), "") | row
                corpus.insert("sentences", **row, gloss=row["listed_gloss"], translation=row["text"])
                added += 1
            elif news := {name: value for name, value in row.items() if name != "code" and old[name] != value}:
                if not force:
                    problems.append(f"row {number}: '{row['code']}' is in the corpus, but differs; --force replaces it")
                pairs = (("listed_gloss", "gloss"), ("text", "translation"))
                labels = {label: news[name] for name, label in pairs if name in news and not old["author"]}
                change.set("sentences", old, **news, **labels, **({"approver": None} if labels else {}))
                changed += 1
        raise_all(source, problems)
        duplicates = _flag_duplicates(corpus)
    own = {row["code"]: duplicates[row["code"]] for row in rows.values() if row["code"] in duplicates}
    return Added(added, changed, len(rows) - added - changed, own, ignored)


def search(corpus: Corpus, words: str = "", show: str = "all", offset: int = 0, only: int | None = None) -> Row:
    """One page of the sentences that hold `words` and pass the filter `show`, or `only` the one with that id."""
    if show not in FILTERS:
        raise unknown("filter", show, FILTERS)
    holds = "instr(lower(code || ' ' || text || ' ' || gloss || ' ' || topic), lower(?))"
    where, spellings = f"WHERE {FILTERS[show]} AND ({holds} OR {holds})", (clean(words), latin_digits(clean(words)))
    where += f" AND id = {only:d}" if only else ""
    page = f"""SELECT id, code, text, topic, gloss, iif({REFERENCED}, reference, NULL) AS reference,
                      duplicate_of, retired, approver IS NOT NULL AS approved
               FROM sentences {where} ORDER BY id LIMIT {PAGE} OFFSET ?"""
    rows = corpus.rows(page, *spellings, offset)
    latest = "SELECT sentences, stage, max(id) FROM recordings WHERE kind = 'reference' GROUP BY sentences"
    stages = {json.loads(each["sentences"])[0]: each["stage"] for each in corpus.rows(latest)}
    for row in rows:
        row |= {"waiting": stages.get(row["id"]) == "waiting", "damaged": stages.get(row["id"]) == "failed"}
    return {
        "total": corpus.value(f"SELECT count(*) FROM sentences {where}", *spellings),
        "rows": rows,
    }


def retire(corpus: Corpus, person: Row, sentence_id: int, retired: bool) -> int:
    """Stop asking signers for a sentence and releasing it, or start again. Its clips stay in the corpus."""
    with changing(corpus, person["id"], "retire" if retired else "restore") as change:
        change.set("sentences", corpus.get("sentences", sentence_id), retired=retired)
    return change.id


def retired_sentences(corpus: Corpus) -> set[int]:
    return set(corpus.column("SELECT id FROM sentences WHERE retired"))


def set_reference(corpus: Corpus, sentence_id: int, recording: Row) -> None:
    """What was judged against an earlier reference is open again, and so is that reference's annotation."""
    with changing(corpus, recording["person"], "reference") as change:
        sentence = corpus.get("sentences", sentence_id)
        if (sentence["reference"] or 0) > recording["id"]:  # a later upload was prepared sooner
            return
        change.set("sentences", sentence, reference=recording["id"], approver=None)
        judged = """SELECT * FROM clips c WHERE sentence = ? AND (stage IN ('accepted', 'separate') OR stage = 'retake'
                    AND id = (SELECT max(id) FROM clips WHERE sentence = c.sentence AND +signer = c.signer))"""
        for clip in corpus.rows(judged, sentence_id):
            change.set("clips", clip, stage="signing", reason=None)


def _read(content: bytes, source: str, problems: list[str]) -> tuple[dict[int, Row], list[str]]:
    """Rows by number, with the columns that the table has under our names, and the columns that we don't know."""
    table = _with_english_headers(parse_table(content, source, ("id", *_ARABIC_HEADERS["id"]), problems))
    names = {name: _COLUMNS.get(re.sub(r"[\s-]+", "_", name)) for name in table.columns if name != "id"}
    if "gloss" not in names:
        table.require("text")
    rows = {}
    for number, sample in row_samples(table, problems).items():
        cells = table.rows[number]
        rows[number] = {"code": sample.id} | {ours: cells.get(name, "") for name, ours in names.items() if ours}
        if not (sample.text or sample.gloss):
            problems.append(f"row {number}: it has neither text nor gloss")
    if not rows and not problems:
        raise RefusalError("{name} lists no sentences.", name=source)
    return rows, [name for name, ours in names.items() if not ours]


def _with_english_headers(table: Table) -> Table:
    """Where two columns would get one name, the English or else the first has it, and the other is ignored."""
    english = {spelling_key(header): name for name, headers in _ARABIC_HEADERS.items() for header in headers}
    names = {column: column for column in table.columns}
    for column in table.columns:
        if (name := english.get(spelling_key(column))) and name not in names.values():
            names[column] = name
    return renamed(table, names)


def _flag_duplicates(corpus: Corpus) -> dict[str, str]:
    first: dict[tuple[str, str], str] = {}
    duplicates = {}
    for sentence in corpus.rows("SELECT id, code, text, gloss, duplicate_of FROM sentences ORDER BY id"):
        code = sentence["code"]
        text = "".join(each for each in spelling_key(sentence["text"]) if unicodedata.category(each)[0] not in "PZ")
        keys = [key for key in (("text", text), ("gloss", spelling_key(sentence["gloss"]))) if key[1]]
        if earlier := [first[key] for key in keys if first.setdefault(key, code) != code]:
            duplicates[code] = earlier[0]
        if duplicates.get(code) != sentence["duplicate_of"]:
            corpus.update("sentences", sentence["id"], duplicate_of=duplicates.get(code))
    return duplicates
