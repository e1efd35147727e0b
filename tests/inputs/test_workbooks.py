"""Workbooks that hold more than a table, or less."""

import struct

import pytest
import xlsxwriter

from bayesdecide.inputs.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [["a", "b"], *([n, 2 * n] for n in range(1, 9))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def add_table(book, name="data", rows=ROWS, left=0):
    sheet = book.add_worksheet(name)
    for i, row in enumerate(rows):
        sheet.write_row(i, left, row)
    return sheet


def as_rows(table):
    return [list(table), *table.values.tolist()]


@pytest.mark.parametrize(
    "notes",
    [
        {"D2": "* from a photograph"},
        {"F1": "Measured in mm"},
        {"E1": "Key", "E2": "male", "F2": 1, "E3": "female", "F3": 2},
        {"A4": "check"},
        {"E12": "mean", "F12": 4.5},
        {f"D{line}": "as before" for line in range(2, 10)},
    ],
    ids=["beside a row", "beside the header", "a key", "on the left", "lower down", "on every row"],
)
def test_a_note_beside_the_table_is_skipped(path, notes):
    with xlsxwriter.Workbook(path) as book:
        sheet = add_table(book, left=1)
        for place, note in notes.items():
            sheet.write(place, note)
    with pytest.warns(UserWarning, match="left out as a note") as caught:
        assert as_rows(read_table(path, expected=["b"])) == ROWS
    assert repr(next(iter(notes.values()))) in str(caught[0].message)


def test_a_column_of_data_past_an_empty_one_is_no_note(path):
    with xlsxwriter.Workbook(path) as book:
        add_table(book).write_column("D1", ["c", None, None, None, None, None, 5])
    assert read_table(path)["c"].sum() == 5


@pytest.mark.parametrize("stored", ["", 0])
def test_a_formula_that_was_never_calculated_is_named(path, stored):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("empty")
        sheet = add_table(book, left=25)
        sheet.write("AB1", "sum")
        for line in range(2, 10):
            sheet.write_formula(f"AB{line}", f"=Z{line}+AA{line}", None, stored)
    with pytest.raises(ValueError, match=r"line 2 has a formula in column 'sum' that was never calculated.*save it"):
        read_table(path)
    with pytest.warns(UserWarning, match="'sum' that was never calculated"):
        assert read_table(path, text=["sum"])["sum"].isna().all()


def test_a_calculated_formula_gives_its_value_even_if_that_is_0(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = add_table(book, rows=ROWS[:3])
        sheet.write_formula("B2", "=A2-1", None, 0)
        sheet.write_formula("B3", "=A3-1", None, 1)
    assert read_table(path)["b"].tolist() == [0, 1]


def test_a_chart_sheet_is_passed_over(path):
    with xlsxwriter.Workbook(path) as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=data!$A$2:$A$9"})
        book.add_chartsheet("plot").set_chart(chart)
        add_table(book)
    assert as_rows(read_table(path)) == ROWS
    with pytest.raises(ValueError, match="'plot' holds a chart"):
        read_table(path, sheet="plot")


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_read_only_if_no_other_will_do(path, hide):
    with xlsxwriter.Workbook(path) as book:
        add_table(book)
        getattr(add_table(book, "old", [["a", "c"], [5, 6]]), hide)()
    assert as_rows(read_table(path, expected=["a"])) == ROWS
    assert read_table(path, sheet="old")["a"].tolist() == [5]
    with pytest.warns(UserWarning, match="hidden sheet 'old'"):
        assert read_table(path, expected=["c"])["c"].tolist() == [6]


def encrypted_workbook():
    """The least compound file with the stream in which Office keeps an encrypted workbook."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, child):
        text = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", text, len(text), kind, 1, free, free, child, end, 0)

    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H6x9I", signature, 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0)
    header += struct.pack("<109I", 0, *[free] * 108)
    sectors = struct.pack("<128I", 0xFFFFFFFD, end, *[free] * 126)
    return header + sectors + (entry("Root Entry", 5, 1) + entry("EncryptedPackage", 2, free)).ljust(512, b"\0")


def test_a_password_is_named(path):
    path.write_bytes(encrypted_workbook())
    with pytest.raises(ValueError, match="protected by a password"):
        read_table(path)
