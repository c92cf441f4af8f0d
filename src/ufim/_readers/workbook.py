"""Read a sheet of an Excel or OpenDocument workbook through calamine, and write it out as CSV.

The sheet then follows the rules for text. An error such as #REF! stays in its cell, and a cell that
is merged over several rows has its value in each.

calamine lays a sheet out as a full rectangle, so that one stray cell can cost gigabytes, and it
gives a formula that was never computed as an empty cell or as 0. So the XML of .xlsx is searched
for both, by patterns, since an XML parser would take longer than calamine does.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import fromstring

import numpy as np

from ufim._data.labels import listed, shown
from ufim._data.layout import Reading, UnclearLayout
from ufim._readers.content import ZIP, damage_reported

# A sheet's rectangle may hold the larger of these: a number of cells, and a multiple of those used.
MAX_SHEET_CELLS = 10_000_000
MAX_SHEET_SPREAD = 32
_BYTES_PER_CELL = 32  # in calamine's rectangle

# A cell that is in use is <c r="B7"> with something inside: a value <v>, a text <is>, or a formula
# <f> and then its value.
_USED_CELL = rb""" r=["'](%b)[^>]*+(?<!/)>\s*+<(?!/)"""
_FORMULA = rb"(?:\w+:)?f\b[^<]*+(?:</[\w:]+>\s*)?(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
# In OpenDocument, calamine sees neither a cell that is merged over rows nor a bare formula.
_UNSEEN = rb'rows-spanned="(?!1")|<table:table-cell (?![^>]*value-type)[^>]*table:formula'


def sheet_as_csv(stored: bytes, wanted: str | int | None) -> tuple[str, bytes]:
    """Return the sheet's name, and its cells as CSV whose lines are numbered as its rows are."""
    sheet, merges = _loaded(stored, wanted)
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start or (0, 0)
    for (first, column), (last, _) in merges:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    # A stray space leaves the last rows and columns blank.
    while rows and _is_blank(rows[-1]):
        rows.pop()
    width = len(rows[0]) if rows else 0
    while width and _is_blank(row[width - 1] for row in rows):
        width -= 1
    text = io.StringIO()
    plain, quoting = csv.writer(text), csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        written = [x if type(x) is float and x % 1 else _as_in_csv(x) for x in row[:width]]
        # A row that starts with "#" is a comment only if it is one cell of text.
        is_marked = isinstance(written[0], str) and written[0].startswith("#")
        is_note = is_marked and isinstance(row[0], str) and _is_blank(row[1:])
        (quoting if is_marked and not is_note else plain).writerow(written)
    return sheet.name, b"\n" * top + text.getvalue().encode()


def _is_blank(cells: Iterable[Any]) -> bool:
    return not any(map(str.strip, map(str, cells)))


def _as_in_csv(cell: Any) -> Any:
    """Return a cell as CSV would have it: whole numbers as integers, and text on one line."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return " ".join(cell.splitlines()) if isinstance(cell, str) else getattr(cell, "value", cell)


def _loaded(stored: bytes, wanted: str | int | None) -> tuple[Any, Any]:
    """Load the sheet that was asked for, or else the only one that has cells.

    Also returns the first and the last cell of each range that is merged.
    """
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise ImportError('reading workbooks needs calamine: pip install "ufim[excel]"') from None
    with damage_reported(damaged := "it is no workbook, or is damaged or too large"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(stored))
        # The command line gives a position as text, but a sheet's name may be a number too.
        by_text = {str(at): name for at, name in enumerate(book.sheet_names)}
        by_text |= {name: name for name in book.sheet_names}
        names: Any = book.sheet_names if wanted is None else [by_text.get(str(wanted))]
        xmls, is_stale, document = _parts(stored, names)
    if None in names or not names:
        raise ValueError(f"sheet={shown(wanted)} is none of the sheets {listed(book.sheet_names)}")
    if re.search(_UNSEEN, document):
        raise ValueError("it has merged cells, or formulas never computed; save it as .xlsx")
    for name, xml in xmls.items():
        _check_extent(name, xml)
    with damage_reported(damaged):
        is_binary = not (xmls or document)  # in which only calamine finds the merged cells
        sheets = [book.get_sheet_by_name(name, load_merged_cells=is_binary) for name in names]
    sheet, *others = filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if others:
        readings = [Reading(f"the data is in {shown(s.name)}", {"sheet": s.name}) for s in filled]
        raise UnclearLayout(f"the workbook has {len(filled)} sheets", readings)
    _check_formulas(xml := xmls.get(sheet.name, b""), is_stale)
    merges = re.findall(rb"""mergeCell ref=["'](\w+):(\w+)""", xml[xml.rfind(b"sheetData") :])
    return sheet, sheet.merged_cell_ranges if is_binary else [map(_place, x) for x in merges]


def _parts(stored: bytes, names: list[Any]) -> tuple[dict[str, bytes], bool, bytes]:
    """Return these sheets' XML in .xlsx, whether it asks to be computed, and OpenDocument's XML."""
    archive = zipfile.ZipFile(io.BytesIO(stored)) if stored.startswith(ZIP) else None
    paths = archive.namelist() if archive else []
    books = [path for path in paths if re.fullmatch(r"(?i)\w+/workbook\.xml", path)]
    if not (archive and books):
        return {}, False, archive.read("content.xml") if archive and "content.xml" in paths else b""
    (folder, _, file), book = books[0].partition("/"), fromstring(archive.read(books[0]))
    links = fromstring(archive.read(f"{folder}/_rels/{file}.rels"))
    target_of, xmls = {link.get("Id"): link.attrib["Target"] for link in links}, {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        if (name := sheet.attrib["name"]) in names:
            target = next(target_of[link] for key, link in sheet.items() if key.endswith("}id"))
            xmls[name] = archive.read(target[1:] if target[0] == "/" else f"{folder}/{target}")
    # Libraries that write formulas without computing them ask for that to be done on opening.
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    return xmls, is_stale, b""


def _check_extent(name: str, xml: bytes) -> None:
    """Refuse a rectangle that is past the limit, or that there is no memory for."""
    columns = re.findall(_USED_CELL % b"[A-Z]++", xml)
    rightmost = max(set(columns), key=lambda letters: (len(letters), letters), default=b"A")
    lasts = (re.match(b"(?s).*" + _USED_CELL % (x + rb"\d+"), xml) for x in (rightmost, b"[A-Z]+"))
    right, low = (last[1] if last else b"A1" for last in lasts)
    n_cells = (_place(low)[0] + 1) * (_place(right)[1] + 1)
    if n_cells > (limit := max(MAX_SHEET_CELLS, MAX_SHEET_SPREAD * len(columns))):
        reach = f"{shown(name)} reaches to {b' and '.join(dict.fromkeys([right, low])).decode()}"
        raise ValueError(f"sheet {reach}, past the limit of {limit:,} cells; delete the stray cell")
    np.empty(n_cells * _BYTES_PER_CELL, np.uint8)  # raises MemoryError, where calamine aborts


def _check_formulas(xml: bytes, is_stale: bool) -> None:
    """XlsxWriter gives every formula the value 0, and openpyxl none. Only text may be empty."""
    formulas = list(re.finditer(_USED_CELL % rb"\w+" + _FORMULA, xml if b"f>" in xml else b""))
    are_all_zero = is_stale and all(found[2] == b"0" for found in formulas)
    for found in formulas:
        if are_all_zero or not (found[2] or (found[2] == b"" and b'"str"' in found[0])):
            cause = f"cell {found[1].decode()} has a formula that was never computed"
            raise ValueError(f"{cause}; recalculate the workbook in a spreadsheet, and save it")


def _place(cell: bytes) -> tuple[int, int]:
    """Return the row and the column of a cell such as XFD1, counted from 0."""
    letters = cell.rstrip(b"0123456789")
    column = sum(26**at * (letter - ord("A") + 1) for at, letter in enumerate(letters[::-1]))
    return int(cell.removeprefix(letters)) - 1, column - 1
