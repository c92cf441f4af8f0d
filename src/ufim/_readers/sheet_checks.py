"""Load a workbook's sheet, after checking in the file itself what calamine does not.

calamine lays a sheet out as a full rectangle, so that one stray cell can cost gigabytes, or abort
the process. It also gives a formula that was never computed as an empty cell or as 0, and does not
know OpenDocument's merged cells. Rows and columns count from 0 here.
"""

from __future__ import annotations

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from ufim._data.labels import shown
from ufim._readers.content import damage_reported

# A sheet's rectangle may hold the larger of these: a number of cells, and a multiple of those used.
MAX_SHEET_CELLS = 10_000_000
MAX_SHEET_SPREAD = 32
_BYTES_PER_CELL = 32  # in calamine's rectangle
_DAMAGED = "it is no workbook, or is damaged"
Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and the last (row, column)

# In .xlsx, a cell is <c r="B7"> with a value <v>, a text <is>, or a formula <f> and then its value.
_PLACE = rb""" r=["']([A-Z]+)([0-9]+)["'][^<>]*+(?<!/)>\s*+<(?:\w+:)?"""
_USED_CELL = re.compile(_PLACE + rb"(?:v|is|f)\b")
_FORMULA = re.compile(_PLACE + rb"f\b[^<]*+(?:</[\w:]+>\s*)?(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?")


@dataclass
class _SheetSurvey:
    """What a pass over a sheet found."""

    n_used: int = 0
    lowest: tuple[int, int] = (0, 0)  # the (row, column) of the last cell that is used
    rightmost: tuple[int, int] = (0, 0)
    uncomputed: tuple[int, int] | None = None  # the first such formula
    merges: list[Merge] = field(default_factory=list)

    def add(self, row: int, column: int, n_used: int = 1) -> None:
        self.n_used += n_used
        self.lowest = max(self.lowest, (row, column))
        if column > self.rightmost[1]:
            self.rightmost = row, column

    def check_extent(self, name: str) -> None:
        """Refuse a rectangle that is past the limit, or that there is no memory for."""
        n_cells = (self.lowest[0] + 1) * (self.rightmost[1] + 1)
        if n_cells > max(MAX_SHEET_CELLS, MAX_SHEET_SPREAD * self.n_used):
            corners = " and ".join(dict.fromkeys(map(_cell_name, (self.rightmost, self.lowest))))
            raise ValueError(
                f"sheet {shown(name)} reaches to {corners}, and so spans {n_cells:,} cells; the "
                f"limit is {MAX_SHEET_CELLS:,}, or {MAX_SHEET_SPREAD} times those in use. Delete "
                "the stray cell, or save the sheet as CSV"
            )
        np.empty(n_cells * _BYTES_PER_CELL, np.uint8)  # raises MemoryError, where calamine aborts


class SheetChecks:
    """Loads the sheets of one workbook. Excel's old .xls is small enough to need no survey."""

    def __init__(self, stored: bytes) -> None:
        import zipfile

        self._surveys: dict[str, Any] = {}  # for each sheet, the function that surveys it
        self._is_open_document = False
        if not stored.startswith(b"PK"):
            return
        with damage_reported(_DAMAGED):
            archive = zipfile.ZipFile(io.BytesIO(stored))
            self._is_open_document = "content.xml" in archive.namelist()
            found = _survey_ods(archive) if self._is_open_document else {}
            if not self._is_open_document:
                self._surveys = _excel_surveys(archive)
        for name, survey in found.items():
            survey.check_extent(name)  # now, since calamine loads all of these sheets at once
            self._surveys[name] = partial(found.get, name)

    def _survey(self, name: str) -> _SheetSurvey:
        with damage_reported(_DAMAGED):
            survey: _SheetSurvey = self._surveys.get(name, _SheetSurvey)()
        return survey

    def has_cells(self, book: Any, name: str) -> bool:
        """Return whether a sheet has any cell in use."""
        return bool(self._survey(name).n_used or self.load(book, name).height)

    def load(self, book: Any, name: str) -> Any:
        """Return calamine's sheet, or raise an error that names the cell at fault."""
        survey = self._survey(name)
        survey.check_extent(name)
        if survey.uncomputed:
            raise ValueError(
                f"cell {_cell_name(survey.uncomputed)} of sheet {shown(name)} has a formula that "
                "was never computed; open the workbook in a spreadsheet program, recalculate it, "
                "and save it"
            )
        return book.get_sheet_by_name(name, load_merged_cells=not self._is_open_document)

    def merges(self, sheet: Any) -> list[Merge]:
        """Return the merged cells of a sheet that was loaded."""
        if self._is_open_document:
            return self._survey(sheet.name).merges
        return list(sheet.merged_cell_ranges)


def _cell_name(place: tuple[int, int]) -> str:
    """Spell a (row, column) as a spreadsheet does, such as XFD1."""
    letters, number = "", place[1] + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{place[0] + 1}"


def _place(letters: bytes, row: bytes) -> tuple[int, int]:
    """Read a cell's name, given in its two parts, as a (row, column)."""
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(row) - 1, column - 1


def _excel_surveys(archive: Any) -> dict[str, Any]:
    """Return a function for each sheet of .xlsx or .xlsb, which surveys it once when called."""
    from xml.etree.ElementTree import fromstring

    (book,) = (n for n in archive.namelist() if re.fullmatch(r"(?i)\w+/workbook\.(xml|bin)", n))
    folder, _, file = book.partition("/")
    paths = {
        link.get("Id"): f"{folder}/{link.get('Target')}".split("//")[-1]  # "/xl/…" is absolute
        for link in fromstring(archive.read(f"{folder}/_rels/{file}.rels"))
    }
    surveys: dict[str, Any] = {}
    if file.endswith(".bin"):
        for kind, record in _records(archive.read(book)):
            if kind == 156:  # a sheet: 8 bytes, then its link and its name, each after its length
                end = 12 + 2 * int.from_bytes(record[8:12], "little")
                link, name = record[12:end].decode("utf-16-le"), record[end + 4 :]
                surveys[name.decode("utf-16-le")] = cache(
                    partial(_survey_xlsb, archive, paths[link])
                )
        return surveys
    root = fromstring(archive.read(book))
    # Libraries that write formulas without computing them ask for that to be done on opening.
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in root.iterfind("{*}calcPr"))
    for sheet in root.iterfind("{*}sheets/{*}sheet"):
        path = next(paths[value] for key, value in sheet.items() if key.endswith("}id"))
        surveys[sheet.get("name", "")] = cache(partial(_survey_xlsx, archive, path, is_stale))
    return surveys


def _survey_xlsx(archive: Any, path: str, is_stale: bool) -> _SheetSurvey:
    """Survey a sheet's XML by patterns, since an XML parser would take longer than calamine."""
    xml, survey = archive.read(path), _SheetSurvey()
    row_of_column: dict[bytes, bytes] = {}  # the last row in which each column is used
    for start in range(0, len(xml), 1 << 20):
        cells = _USED_CELL.findall(xml, start, start + (1 << 20) + 200)
        row_of_column.update(cells)
        survey.n_used += len(cells)
    for letters, row in row_of_column.items():
        survey.add(*_place(letters, row), n_used=0)
    formulas = list(_FORMULA.finditer(xml)) if b"</f>" in xml or b":f>" in xml else []
    # XlsxWriter gives every formula the value 0, and openpyxl none. Only text may be empty.
    are_all_zero = is_stale and all(formula[3] == b"0" for formula in formulas)
    for formula in formulas:
        if are_all_zero or not (formula[3] or (formula[3] == b"" and b'"str"' in formula[0])):
            survey.uncomputed = _place(formula[1], formula[2])
            break
    return survey


def _survey_xlsb(archive: Any, path: str) -> _SheetSurvey:
    """Survey a binary sheet, in which a record that starts a row comes before its cells'."""
    survey, row = _SheetSurvey(), 0
    for kind, record in _records(archive.read(path)):
        if kind == 0:
            (row,) = struct.unpack_from("<I", record)
        elif 2 <= kind <= 11:  # the kinds of cell that have a value
            survey.add(row, *struct.unpack_from("<I", record))
    return survey


def _records(stored: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the records of .xlsb. Each starts with its kind and its size, 7 bits to a byte."""
    at = 0
    while at < len(stored):
        header = [0, 0]
        for which in (0, 1):
            for shift in range(0, 28, 7):
                header[which] |= (stored[at] & 127) << shift
                at += 1
                if stored[at - 1] < 128:
                    break
        yield header[0], stored[at : at + header[1]]
        at += header[1]


def _survey_ods(archive: Any) -> dict[str, _SheetSurvey]:
    """Survey all the sheets of OpenDocument's XML, in which a row or a cell may stand for many."""
    from xml.parsers.expat import ParserCreate

    surveys: dict[str, _SheetSurvey] = defaultdict(_SheetSurvey)
    name, row, n_rows, column = "", 0, 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal name, row, n_rows, column
        if tag in ("table:table-cell", "table:covered-table-cell"):
            survey = surveys[name]
            n_columns = int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                # A repeated row counts once, or a few bytes could lift the limit.
                survey.add(row + n_rows - 1, column + n_columns - 1, n_columns)
            elif "table:formula" in attributes and "calcext:value-type" not in attributes:
                survey.uncomputed = survey.uncomputed or (row, column)
            if "table:number-rows-spanned" in attributes:
                last = row + int(attributes["table:number-rows-spanned"]) - 1
                survey.merges.append(((row, column), (last, column)))
            column += n_columns
        elif tag == "table:table-row":
            row, column = row + n_rows, 0
            n_rows = int(attributes.get("table:number-rows-repeated", 1))
        elif tag == "table:table":
            name, row, n_rows = attributes["table:name"], 0, 0

    parser = ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(archive.open("content.xml"))
    return surveys
