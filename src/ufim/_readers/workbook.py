"""Read a sheet of an Excel or OpenDocument workbook, through calamine."""

from __future__ import annotations

import csv
import io
from typing import Any

from ufim._data.labels import listed, shown
from ufim._data.layout import Reading, UnclearLayout
from ufim._readers.source import Content


def sheet_as_csv(content: Content, sheet: str | int | None) -> tuple[str, Content]:
    """Return the sheet's name and its cells as CSV, so that it follows the rules for text."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise ImportError('reading workbooks needs calamine: pip install "ufim[excel]"') from None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content.whole().data))
        cells = _chosen(book, sheet)
        rows = cells.to_python()
    except CalamineError as error:
        raise ValueError(f"it is no workbook, or is damaged ({str(error)!r})") from None
    text = io.StringIO()
    text.write("\n" * (cells.start[0] if rows else 0))  # so that lines are numbered as rows are
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        looks_like_comment = str(row[0]).startswith("#") and row.count("") < len(row) - 1
        (quoting if looks_like_comment else plain).writerow(map(_cell, row))
    return cells.name, Content(io.BytesIO(text.getvalue().encode()).read)


def _chosen(book: Any, sheet: str | int | None) -> Any:
    names = book.sheet_names
    if sheet is None:
        sheets = [book.get_sheet_by_name(name) for name in names]
        filled = [each for each in sheets if each.height] or sheets[:1]
        if len(filled) != 1:
            readings = [
                Reading(f"the data is in {shown(s.name)}", {"sheet": s.name}) for s in filled
            ]
            raise UnclearLayout(f"the workbook has {len(filled)} sheets", readings)
        return filled[0]
    is_position = str(sheet).isdecimal() and int(sheet) < len(names)
    if is_position and (isinstance(sheet, int) or sheet not in names):
        return book.get_sheet_by_index(int(sheet))
    if str(sheet) not in names:
        raise ValueError(f"sheet={shown(sheet)} is none of the sheets; they are {listed(names)}")
    return book.get_sheet_by_name(str(sheet))


def _cell(value: Any) -> Any:
    """A sheet holds every number as a float, and a line break only lays a name out."""
    if isinstance(value, str):
        return " ".join(value.splitlines())
    return int(value) if isinstance(value, float) and value.is_integer() else value
