"""What we assume of private parts of pickle and openpyxl. A failure here means that the library has changed."""

import io
import pickle
import pickletools
from argparse import Namespace

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from isharah.formats.lazy_unpickler import ByteRange, LazyUnpickler
from isharah.formats.workbook import filled_cells


def test_pickle_has_no_opcode_that_the_unpickler_was_not_written_for():
    assert (pickle.HIGHEST_PROTOCOL, len(pickletools.opcodes)) == (5, 68)
    assert set(LazyUnpickler.dispatch) == {ord(opcode.code) for opcode in pickletools.opcodes}


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("size", [2_000, 200_000])  # inside a frame, and between two
def test_long_strings_are_left_in_the_file_at_their_true_offsets(protocol, size):
    small = {"id": [1, 2.5, None, (b"ab", "é")]}
    content = pickle.dumps([small, b"x" * size, "y" * size, "end"], protocol)
    ranges = [ByteRange(content.index(b"x" * size), size, False), ByteRange(content.index(b"y" * size), size, True)]
    assert LazyUnpickler(io.BytesIO(content), {}, ()).load() == [small, *ranges, "end"]


def test_globals_become_stand_ins_and_only_listed_types_take_a_state():
    class StandIn:
        def __setstate__(self, state):
            self.state = state

    content, stand_ins = pickle.dumps(Namespace(a=1)), {"argparse.Namespace": StandIn}
    assert LazyUnpickler(io.BytesIO(content), stand_ins, (StandIn,)).load().state == {"a": 1}
    with pytest.raises(pickle.UnpicklingError):
        LazyUnpickler(io.BytesIO(content), stand_ins, ()).load()


def test_filled_cells_are_those_that_openpyxls_public_iterator_gives():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["C2"], book.active["B9"] = "id", 0, "أنا"
    book.active["F20"].fill = PatternFill("solid", fgColor="FFFF00")
    book.save(file)
    ours = {place: cell.value for place, cell in filled_cells(openpyxl.load_workbook(file).active).items()}
    cells = (cell for row in openpyxl.load_workbook(file).active.iter_rows() for cell in row)
    assert ours == {(cell.row, cell.column): cell.value for cell in cells if cell.value is not None}
    assert ours == {(1, 1): "id", (2, 3): 0, (9, 2): "أنا"}
