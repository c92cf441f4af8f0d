"""Survey a workbook's sheets for what calamine does not check.

calamine lays a sheet out as a full rectangle, so that one stray cell can cost gigabytes, or abort
the process. It also gives a formula that was never computed as an empty cell or as 0, and it finds
merged cells slowly in .xlsx and not at all in OpenDocument. The old .xls needs no survey.
"""

import io
import re
import struct
import zipfile
from typing import Any
from xml.etree.ElementTree import fromstring
from xml.parsers.expat import ParserCreate

import numpy as np

from ufim._data.labels import shown

# A sheet's rectangle may hold the larger of these: a number of cells, and a multiple of those used.
MAX_SHEET_CELLS = 10_000_000
MAX_SHEET_SPREAD = 32
_BYTES_PER_CELL = 32  # in calamine's rectangle
_BYTES_PER_BINARY_CELL = 12  # about, in .xlsb

# In .xlsx, a cell that is in use is <c r="B7"> with something inside: a value <v>, a text <is>, or
# a formula <f> and then its value.
_USED_CELL = rb""" r=["'](%b)[^>]*+(?<!/)>\s*+<(?!/)"""
_FORMULA = rb"(?:\w+:)?f\b[^<]*+(?:</[\w:]+>\s*)?(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
# In .xlsb, the record of a sheet's first and last rows and columns.
_DIMENSION = rb"(?s)\x94\x01\x10(.{16})"


class SheetSurvey:
    """What was found in one sheet. A cell is its row and its column, counted from 0."""

    def __init__(self, n_used: int = 0) -> None:
        self.n_used, self.lowest, self.rightmost = n_used, (0, 0), (0, 0)
        self.uncomputed: list[tuple[int, int]] = []  # formulas
        self.merges: Any = None  # the first and last cell of each; or None, to ask calamine

    def reach(self, row: int, column: int) -> None:
        """Extend the sheet to a cell that is in use."""
        self.lowest = max(self.lowest, (row, column))
        self.rightmost = (row, column) if column > self.rightmost[1] else self.rightmost

    def check_extent(self, name: str) -> None:
        """Refuse a rectangle that is past the limit, or that there is no memory for."""
        n_cells = (self.lowest[0] + 1) * (self.rightmost[1] + 1)
        if n_cells > max(MAX_SHEET_CELLS, MAX_SHEET_SPREAD * self.n_used):
            corners = " and ".join(dict.fromkeys([_name(*self.rightmost), _name(*self.lowest)]))
            raise ValueError(
                f"sheet {shown(name)} reaches to {corners}, and so spans {n_cells:,} cells; the "
                f"limit is {MAX_SHEET_CELLS:,}, or {MAX_SHEET_SPREAD} times those in use. Delete "
                "the stray cell, or save the sheet as CSV"
            )
        np.empty(n_cells * _BYTES_PER_CELL, np.uint8)  # raises MemoryError, where calamine aborts

    def check_formulas(self, name: str) -> None:
        if self.uncomputed:
            raise ValueError(
                f"cell {_name(*self.uncomputed[0])} of sheet {shown(name)} has a formula that was "
                "never computed; open the workbook in a spreadsheet, recalculate it, and save it"
            )


def _name(row: int | None, column: int) -> str:
    """Spell a cell as a spreadsheet does, such as XFD1. Without a row, only its column."""
    first_letters = _name(None, column // 26 - 1) if column >= 26 else ""
    return first_letters + chr(ord("A") + column % 26) + ("" if row is None else str(row + 1))


def _cell(name: bytes) -> tuple[int, int]:
    letters = name.rstrip(b"0123456789")
    column = sum(26**at * (letter - ord("A") + 1) for at, letter in enumerate(letters[::-1]))
    return int(name.removeprefix(letters)) - 1, column - 1


def survey_sheets(stored: bytes, wanted: str | int | None) -> dict[str, SheetSurvey]:
    """Survey, by name, each sheet that calamine may load to get the wanted one."""
    if not stored.startswith(b"PK"):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(stored))
    paths = archive.namelist()
    if "content.xml" in paths:
        return _survey_ods(archive)
    (book,) = (path for path in paths if re.fullmatch(r"(?i)\w+/workbook\.(xml|bin)", path))
    folder, _, file = book.partition("/")
    if file.endswith(".bin"):  # whose sheets are known here only by their paths
        sheets = [path for path in paths if re.fullmatch(r"\w+/worksheets/\w+\.bin", path)]
        return {path: _survey_xlsb(archive.read(path)) for path in sheets}
    links = fromstring(archive.read(f"{folder}/_rels/{file}.rels"))
    target_of = {link.get("Id"): link.attrib["Target"] for link in links}
    root, surveys = fromstring(archive.read(book)), {}
    # Libraries that write formulas without computing them ask for that to be done on opening.
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in root.iterfind("{*}calcPr"))
    for position, sheet in enumerate(root.iterfind("{*}sheets/{*}sheet")):
        if wanted is None or str(wanted) in (sheet.get("name"), str(position)):
            target = next(target_of[link] for key, link in sheet.items() if key.endswith("}id"))
            path = target[1:] if target.startswith("/") else f"{folder}/{target}"
            surveys[sheet.attrib["name"]] = _survey_xlsx(archive.read(path), is_stale)
    return surveys


def _survey_xlsx(xml: bytes, is_stale: bool) -> SheetSurvey:
    """Survey a sheet's XML by patterns, since an XML parser would take longer than calamine."""
    columns = re.findall(_USED_CELL % b"[A-Z]++", xml)
    rightmost = max(set(columns), key=lambda letters: (len(letters), letters), default=b"A")
    survey = SheetSurvey(len(columns))
    for column in (b"[A-Z]++", rightmost):
        if last := re.match(b"(?s).*" + _USED_CELL % (column + b"[0-9]+"), xml):
            survey.reach(*_cell(last[1]))
    merges = re.findall(rb"""mergeCell ref=["'](\w+):(\w+)""", xml[xml.rfind(b"sheetData") :])
    survey.merges = [(_cell(first), _cell(last)) for first, last in merges]
    formulas = list(re.finditer(_USED_CELL % rb"\w+" + _FORMULA, xml if b"f>" in xml else b""))
    # XlsxWriter gives every formula the value 0, and openpyxl none. Only text may be empty.
    if not (is_stale and all(f[2] == b"0" for f in formulas)):
        formulas = [f for f in formulas if not (f[2] or (f[2] == b"" and b'"str"' in f[0]))]
    survey.uncomputed = [_cell(formula[1]) for formula in formulas[:1]]
    return survey


def _survey_xlsb(stored: bytes) -> SheetSurvey:
    """Take a binary sheet's extent as it states it."""
    survey = SheetSurvey(len(stored) // _BYTES_PER_BINARY_CELL)
    if dimension := re.search(_DIMENSION, stored):
        survey.reach(*struct.unpack("<4xI4xI", dimension[1]))
    return survey


def _survey_ods(archive: zipfile.ZipFile) -> dict[str, SheetSurvey]:
    """Survey all the sheets of OpenDocument's XML, in which a row or a cell may stand for many."""
    surveys: dict[str, SheetSurvey] = {}
    survey, row, n_rows, column = SheetSurvey(), 0, 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal survey, row, n_rows, column
        if tag == "table:table":
            survey = surveys[attributes["table:name"]] = SheetSurvey()
            survey.merges, row, n_rows = [], 0, 0
        elif tag == "table:table-row":
            row, column = row + n_rows, 0
            n_rows = int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            n_columns = int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                survey.n_used += n_columns  # in one row, or a few bytes could lift the limit
                survey.reach(row + n_rows - 1, column + n_columns - 1)
            elif "table:formula" in attributes and "calcext:value-type" not in attributes:
                survey.uncomputed.append((row, column))
            if (n_spanned := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                survey.merges.append(((row, column), (row + n_spanned - 1, column)))
            column += n_columns

    parser = ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(archive.open("content.xml"))
    return surveys
