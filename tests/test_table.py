import csv
import io
import pickle
import unicodedata
from datetime import datetime, time

import numpy as np
import openpyxl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import isharah
from isharah import InputError
from isharah.core.text import clean
from isharah.formats.table import format_csv, parse_seconds, parse_table

PLAIN = 'id,gloss,text\n007,أنا SCHÖN,"one, two"\n8,B,\n'
ROWS = [{"id": "007", "gloss": "أنا SCHÖN", "text": "one, two"}, {"id": "8", "gloss": "B"}]


def rows_of(content, name="table.csv"):
    return list(parse_table(content, name).rows.values())


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        b"\xfe\xff" + PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        unicodedata.normalize("NFD", PLAIN).encode(),
        (PLAIN.replace("SCH", "SCH\xad").replace("B", "B\0") + "\x1a").encode(),
        "sep=;\nid;gloss;text\n007;أنا SCHÖN;one, two\n8;B;\n".encode(),
        "ID\t Gloss \tTEXT\n007\tأنا\u00a0 SCHÖN\tone, two\n8\tB\n".encode("utf-16"),
        "id|gloss|text\n007|\u200fأنا\u200e SCHÖN |one, two\n8|B| \n".encode(),
        f"Clips, by id; 2027,,\n,,\n{PLAIN},,\n\n".encode(),
        ',id,gloss,text,\n,007, "أنا SCHÖN","one, two",\n,id,gloss,text,\n,8,B,,\n'.encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(content):
    assert rows_of(content) == ROWS


def test_workbook_with_a_cover_sheet_a_title_and_numeric_ids():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["My clips"], [], ["ID", "Gloss", "Text"], ["007", "أنا SCHÖN", "one, two"], [8, "B"]):
        sheet.append(row)
    book.save(content := io.BytesIO())
    assert parse_table(content.getvalue(), "table.xlsx").rows == dict(zip((4, 5), ROWS, strict=True))


def test_a_cell_merged_downwards_belongs_to_each_of_its_rows():
    book = openpyxl.Workbook()
    for row in (["Title"], ["id", "signer"], [1, "s1"], [2], [3]):
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("B3:B4")
    book.save(content := io.BytesIO())
    assert [row.get("signer") for row in rows_of(content.getvalue(), "table.xlsx")] == ["s1", "s1", None]


def test_hidden_sheets_are_skipped_and_rival_ones_refused():
    book = openpyxl.Workbook()
    for sheet, row in ((book.active, [1, "OLD"]), (book.create_sheet("new"), [2, "#REF!"])):
        sheet.append(["id", "gloss"])
        sheet.append(row)
    for cause in ("several sheets .*: Sheet, new", "row 2: a formula failed"):
        book.save(content := io.BytesIO())
        with pytest.raises(InputError, match=cause):
            parse_table(content.getvalue(), "table.xlsx")
        book["Sheet"].sheet_state = "hidden"


def test_a_workbook_gives_what_was_typed():
    typed = {
        "007": (7, "000"),
        "TRUE": (True, "General"),
        "2027-01-02": (datetime(2027, 1, 2), "yyyy-mm-dd"),
        "1:15": (time(1, 15), "h:mm"),
        "01:15:00": (time(1, 15), "h:mm:ss"),
        "2.5": (2.5, "0"),
        "A B": ("A_x000D_\nB", "General"),
    }
    book = openpyxl.Workbook()
    book.active.append(["id"])
    for row, (value, shown_as) in enumerate(typed.values(), 2):
        book.active.cell(row, 1, value).number_format = shown_as
    book.active["XFD1048576"].number_format = "0"  # as formatting a whole sheet can leave
    book.save(content := io.BytesIO())
    assert [row["id"] for row in rows_of(content.getvalue(), "table.xlsx")] == list(typed)


def test_ids_that_a_spreadsheet_took_for_numbers_are_named(tmp_path):
    for name, clip in (("long", "2.02701E+13"), ("typed", "007"), ("saved", "7")):
        (tmp_path / f"{name}.csv").write_text(f"id,gloss\n{clip},A\n")
    with pytest.raises(InputError, match="row 2: a spreadsheet rounded the id"):
        isharah.import_dataset(tmp_path / "long.csv", tmp_path / "out")
    with pytest.raises(InputError, match="differ only in leading zeros"):
        isharah.score(tmp_path / "typed.csv", tmp_path / "saved.csv")


@pytest.mark.parametrize(
    ("last", "ids"),
    [
        (",Total,,3.5", ["a"]),
        (',TOTAL:,1,"1,234.50"', ["a"]),
        (",الاجمالي,,٣٫٥", ["a"]),
        ("Sum,,,0:03", ["a"]),
        (",total,TOTAL,3.5", ["a", "total"]),
        (",total,,", ["a", "total"]),
        ("Total,7,,3.5", ["a", "7"]),
        (",total,,3.5\n,b,,1", ["a", "total", "b"]),
    ],
)
def test_a_last_row_of_totals_is_left_out_and_named(tmp_path, caplog, last, ids):
    (tmp_path / "clips.csv").write_text(f"topic,id,gloss,seconds\nhome,a,A,3.5\n{last}\n", encoding="utf-8")
    assert list(isharah.import_dataset(tmp_path / "clips.csv", tmp_path / "out").samples) == ids
    assert ("row 3 is taken for a row of totals" in caplog.text) == (ids == ["a"])


def test_media_is_found_by_a_windows_path_and_under_decomposed_names(tmp_path):
    clip, name = np.ones((3, 42, 2)), unicodedata.normalize("NFD", "أé")
    (tmp_path / name).mkdir()
    np.save(tmp_path / name / f"{name}.npy", clip)
    (tmp_path / "more.pkl").write_bytes(pickle.dumps({name: clip}))
    (tmp_path / "clips.csv").write_text("id,pose\n1,.\\أé\\أé.npy\nأé,\n", encoding="utf-8")
    dataset = isharah.import_dataset(tmp_path / "clips.csv", tmp_path / "out", poses=tmp_path / "more.pkl")
    assert list(dataset.keypoints) == ["1", "أé"]


def test_unquoted_pipe_file_keeps_its_quotes():
    assert rows_of(b'id|text\n1|"Go" he said\n2|"open\n3|c\n') == [
        {"id": "1", "text": '"Go" he said'},
        {"id": "2", "text": '"open'},
        {"id": "3", "text": "c"},
    ]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "t.csv", "is empty"),
        ("id,gloss\n1,سوال هو\n".encode("cp1256"), "t.csv", "not UTF-8"),
        ("id,gloss\n1,SCHÖN!\n".encode("cp1252"), "t.csv", "not UTF-8"),
        (b"name,gloss\n1,A\n", "t.csv", "no header row"),
        (b"id,gloss,Gloss\n1,A,B\n", "t.csv", "'gloss' occurs twice"),
        (b"id,text\n1,one, two\n", "t.csv", "row 2: more cells"),
        (b'id,text\n1,a\n2,"open\n3,c\n', "t.csv", "row 3: a quote is left open"),
        (b'id,text\n1,"Go\n2,b\n3,he said"\n', "t.csv", "row 2: a quote seems to be left open"),
        (b"id,gloss\n1,#N/A\n", "t.csv", "row 2: a formula failed"),
        (b"id,gloss\n1,A\n2", "t.csv", "row 3: the file ends in the middle"),
        (b"PK\x03\x04 cut short", "t.xlsx", "not a readable workbook"),
    ],
)
def test_bad_tables_name_the_cause(content, name, cause):
    with pytest.raises(InputError, match=cause):
        parse_table(content, name)


cells = st.text(st.sampled_from("ab أ\"',;|\t\n=-@1"), max_size=8)


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;|\t"))
def test_reads_what_the_csv_module_writes(pairs, delimiter):
    assume(not any(0 < 2 * cell.count("\n") == cell.count(delimiter) for pair in pairs for cell in pair))
    text = io.StringIO()
    rows = [(at, f"x{a}", f"x{b}") for at, (a, b) in enumerate(pairs)]
    csv.writer(text, delimiter=delimiter).writerows([("id", "gloss", "text"), *rows])
    assert rows_of(text.getvalue().encode()) == [
        {"id": str(at), "gloss": clean(a), "text": clean(b)} for at, a, b in rows
    ]


@given(cells.map(clean).filter(bool))
def test_written_cells_are_never_formulas_and_read_back_the_same(cell):
    text = format_csv([("id", "gloss"), ("1", cell)])
    assert list(csv.reader(io.StringIO(text)))[1][1][0] not in "=+-@"
    assert rows_of(text.encode()) == [{"id": "1", "gloss": cell}]


@pytest.mark.parametrize("cell", ["75.5", "75,5", "1:15.5", "00:01:15.500", "7.55e1", "٧٥٫٥"])
def test_times(cell):
    assert parse_seconds(cell) == 75.5


@pytest.mark.parametrize("cell", ["1,234", "1.234,5", "-1", "nan", "soon"])
def test_doubtful_times_are_refused(cell):
    with pytest.raises(InputError, match="time"):
        parse_seconds(cell)
