"""Input past a limit is refused with its cause, by a process that has too little memory to take it in."""

import io
import json
import pickle
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import openpyxl
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

CHILD = """
import contextlib, io, json, os, resource, sys
import openpyxl, pose_format, isharah.datasets.importers.linked_media, isharah.workflows.cut, isharah.workflows.score
from isharah.cli import main

cap = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE") + 150 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
outcomes = {}
for command in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(said):
        try:
            main(command.split())
        except BaseException as error:
            ended = repr(error)
    outcomes[command] = ended, said.getvalue()
print(json.dumps(outcomes))
"""
CASES = {
    "score clips.csv expands.zip": "limit of 256 MB",
    "score clips.csv understates.zip": "not a readable zip",
    "score clips.csv bzip2.zip": "not packed with Deflate",
    "import clips.csv out --media frames.zip": "limit for a frame is 64 MiB",
    "import clips.csv out --media giant": "limit of 8192 pixels",
    "import expands.xlsx out": "limit of 64 MB",
    "import entities.xlsx out": "XML entities",
    "import merged.xlsx out": "merges or links more than 1,000,000 cells",
    "import scattered.xlsx out": "reaches to cell XFD9000",
    "import long-cell.csv out": "row 2: a quote is left open or a cell is too long",
    "import long-row.csv out": "line 2 is over the limit of 1,000,000 characters",
    "score long-sentence.txt other.txt": "20,000 words; the limit is 5,000",
    "import entities.eaf out": "XML entities",
    "import clips.csv out --poses nested.pkl": "lists repeat or hold one another",
    "import clips.csv out --poses endless.pkl": "lists repeat or hold one another",
    "import clips.csv out --poses overstates.pkl": "truncated",
    "import overstates.csv out": "truncated",
    "cut overstates.npy sentences.csv --out out.csv": "from 1 to 2,000",
}
ENTITIES = '<!DOCTYPE a [<!ENTITY e0 "xxxxxxxxxx">{}]>'.format(
    "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9))
)


def zip_of_zeros(path, name, megabytes, stated=None):
    """Repeats one packed megabyte, which takes no time, and then rewrites the directory's entry to match."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, block * megabytes + packer.flush())
        archive.filelist[0].compress_type, archive.filelist[0].file_size = 8, stated or megabytes << 20


def workbook(path, *edits, cells=()):
    book = openpyxl.Workbook()
    for place, value in (("A1", "id"), ("A2", "a"), *cells):
        book.active[place] = value
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            text = source.read(name).decode()
            for old, new in edits if "sheet1" in name else ():
                text = text.replace(old, new)
            archive.writestr(name, text)


def png_header(side):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT")
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    zip_of_zeros(folder / "expands.zip", "test.csv", 1000)
    zip_of_zeros(folder / "understates.zip", "test.csv", 1000, stated=100)
    zip_of_zeros(folder / "frames.zip", "a/1.jpg", 1000)
    zip_of_zeros(folder / "expands.xlsx", "[Content_Types].xml", 1000)
    with zipfile.ZipFile(folder / "bzip2.zip", "w", zipfile.ZIP_BZIP2) as archive:  # which can't be read in part
        archive.writestr("test.csv", "id,gloss\na,A\n")
    workbook(folder / "entities.xlsx", ("<worksheet", ENTITIES + "<worksheet"), ("</row>", "&e9;</row>"))
    merge = '</sheetData><mergeCells><mergeCell ref="B1:XFD1048576"/></mergeCells>'
    workbook(folder / "merged.xlsx", ("</sheetData>", merge))
    workbook(folder / "scattered.xlsx", cells=[("XFD1", "x"), *((f"A{at}", at) for at in range(3, 9001))])
    nested, endless = [1.0], []
    endless.append(endless)
    for _ in range(12):
        nested = [nested] * 10
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 86, 2)}
    np.lib.format.write_array_header_1_0(npy := io.BytesIO(), header)
    (folder / "giant/a").mkdir(parents=True)
    for name, content in {
        "clips.csv": "id,gloss\na,A\n",
        "giant/a/1.png": png_header(60_000),
        "long-cell.csv": f"id,gloss\na,{'A ' * 100_000}\n",
        "long-row.csv": f"id,gloss\na{',' * 20_000_000}\n",
        "long-sentence.txt": "A B " * 10_000,
        "other.txt": "B C " * 10_000,
        "entities.eaf": f"{ENTITIES}<ANNOTATION_DOCUMENT>&e9;</ANNOTATION_DOCUMENT>".encode("utf-16"),
        "nested.pkl": pickle.dumps({"a": nested}),
        "endless.pkl": pickle.dumps({"a": endless}),
        "overstates.pkl": pickle.PROTO + b"\4" + pickle.BINUNICODE8 + struct.pack("<Q", 10**10),
        "overstates.npy": npy.getvalue(),
        "overstates.csv": "id,pose\na,overstates.npy\n",
        "sentences.csv": "id\n" + "".join(f"{at}\n" for at in range(2001)),
    }.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    child = subprocess.run([sys.executable, "-c", CHILD, *CASES], cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(child.stdout)


@pytest.mark.parametrize(("command", "cause"), CASES.items())
def test_input_past_a_limit_is_refused(outcomes, command, cause):
    ended, said = outcomes[command]
    assert ended == "SystemExit(2)"
    assert cause in said
