"""Read a sheet of an Excel or OpenDocument workbook through calamine, and write it out as CSV.

The sheet then follows the rules for text. An error such as #REF! stays in its cell, and a cell that
is merged over several rows has its value in each.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from ufim._data.labels import listed, shown
from ufim._data.layout import Reading, UnclearLayout
from ufim._readers.content import Content
from ufim._readers.sheet_checks import Merge, SheetChecks


def sheet_as_csv(content: Content, sheet: str | int | None) -> tuple[str, Content]:
    """Return the sheet's name, and its cells as CSV whose lines are numbered as its rows are."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise ImportError('reading workbooks needs calamine: pip install "ufim[excel]"') from None
    stored = content.read()
    checks = SheetChecks(stored)
    try:
        cells = _chosen(CalamineWorkbook.from_filelike(io.BytesIO(stored)), sheet, checks)
    except CalamineError as error:
        raise ValueError(f"it is no workbook, or is damaged ({str(error)!r})") from None
    rows = cells.to_python(preserve_errors=True)
    top, left = cells.start or (0, 0)
    _fill_merged(rows, checks.merges(cells), top, left)
    text = io.StringIO()
    text.write("\n" * top)
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in _trimmed(rows):
        written = list(map(_cell, row))
        # A row that starts with "#" is a comment only if it is one cell of text.
        is_note = isinstance(row[0], str) and row.count("") == len(row) - 1
        (quoting if str(written[0]).startswith("#") and not is_note else plain).writerow(written)
    text.seek(0)
    return cells.name, Content.of_text(text)


def _chosen(book: Any, sheet: str | int | None, checks: SheetChecks) -> Any:
    """Load the sheet that was asked for, or else the only one that has cells."""
    names = book.sheet_names
    if sheet is None:
        filled = [name for name in names if checks.has_cells(book, name)]
        if len(filled) > 1:
            readings = [Reading(f"the data is in {shown(s)}", {"sheet": s}) for s in filled]
            raise UnclearLayout(f"the workbook has {len(filled)} sheets", readings)
        sheet = filled[0] if filled else 0
    # The command line gives a position as text, but a sheet's name may be a number too.
    if sheet not in names and str(sheet).isdecimal() and int(sheet) < len(names):
        sheet = names[int(sheet)]
    if str(sheet) not in names:
        raise ValueError(f"sheet={shown(sheet)} is none of the sheets; they are {listed(names)}")
    return checks.load(book, str(sheet))


def _fill_merged(rows: list[list[Any]], merges: Iterable[Merge], top: int, left: int) -> None:
    """Copy each merged cell's value down its rows. `rows` start at this row and column."""
    for (first, column), (last, _) in merges:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]


def _trimmed(rows: list[list[Any]]) -> list[list[Any]]:
    """Drop the last rows and columns if they are blank, as a stray space leaves them."""
    while rows and _is_blank(rows[-1]):
        rows.pop()
    width = len(rows[0]) if rows else 0
    while width and _is_blank(map(itemgetter(width - 1), rows)):
        width -= 1
    for row in rows:
        del row[width:]
    return rows


def _is_blank(cells: Iterable[Any]) -> bool:
    return not any(map(str.strip, map(str, cells)))


def _cell(value: Any) -> Any:
    """Return a cell as CSV would have it: whole numbers as integers, and text on one line."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, str):
        return " ".join(value.splitlines())
    return getattr(value, "value", value)  # an error's text
