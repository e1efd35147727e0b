"""The formulas of an Excel file that were never calculated, which its reader gives as empty or as 0."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

UNCALCULATED = "#UNCALCULATED!"  # What such a cell holds in a grid, in the manner of Excel's own errors.
REMEDY = "Open the file in a spreadsheet program, recalculate it and save it."

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")


def uncalculated_cells(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Each one's row and column, from 0. Programs other than spreadsheets write formulas in this way."""
    if not is_zipfile(path):
        return []
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = archive.read(_part(archive, book, sheet))
    if not _FORMULA.search(content):
        return []
    results = dict(_results(ElementTree.fromstring(content)))
    # Some writers put 0 for every result, and ask the next program that opens the file to calculate.
    asks = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in book.iterfind("{*}calcPr"))
    placeholders = asks and set(results.values()) <= {None, "0"}
    return [place for place, result in results.items() if result is None or placeholders]


def _part(archive: ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """The name of the sheet's file inside the archive."""
    entry = next(entry for entry in book.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _results(sheet: ElementTree.Element) -> Iterator[tuple[tuple[int, int], str | None]]:
    """The place and the stored result of each formula. Only one that gives text can have an empty result."""
    i = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        i, j = int(row.get("r", i + 1)), 0
        for cell in row.iterfind("{*}c"):
            j = _column_number(cell.get("r", "")) or j + 1
            if cell.find("{*}f") is not None and cell.get("t") != "inlineStr":
                result = cell.findtext("{*}v")
                yield (i - 1, j - 1), result if result or cell.get("t") == "str" else None


def _column_number(reference: str) -> int:
    """28 for AB7."""
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
