"""Read a sheet of an Excel or OpenDocument workbook through calamine, and write it out as CSV.

The sheet then follows the rules for text. An error such as #REF! stays in its cell, and a cell that
is merged over several rows has its value in each.
"""

import csv
import io
from collections.abc import Iterable
from typing import Any

from ufim._data.labels import listed, shown
from ufim._data.layout import Reading, UnclearLayout
from ufim._readers.content import damage_reported
from ufim._readers.sheet_checks import SheetSurvey, survey_sheets

_DAMAGED = "it is no workbook, or is damaged"


def sheet_as_csv(stored: bytes, wanted: str | int | None) -> tuple[str, bytes]:
    """Return the sheet's name, and its cells as CSV whose lines are numbered as its rows are."""
    with damage_reported(_DAMAGED):
        surveys = survey_sheets(stored, wanted)
    for name, survey in surveys.items():
        survey.check_extent(name)
    with_merges = all(survey.merges is None for survey in surveys.values())
    sheet = _loaded(stored, wanted, with_merges)
    survey = surveys.get(sheet.name, SheetSurvey())
    survey.check_formulas(sheet.name)
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges if with_merges else survey.merges:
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


def _loaded(stored: bytes, wanted: str | int | None, with_merges: bool) -> Any:
    """Load the sheet that was asked for, or else the only one that has cells."""
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise ImportError('reading workbooks needs calamine: pip install "ufim[excel]"') from None
    with damage_reported(_DAMAGED):
        book = CalamineWorkbook.from_filelike(io.BytesIO(stored))
        names = book.sheet_names
        # The command line gives a position as text, but a sheet's name may be a number too.
        if wanted not in names and str(wanted).isdecimal():
            wanted = dict(enumerate(names)).get(int(str(wanted)), wanted)
        chosen = [name for name in names if wanted is None or name == str(wanted)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=with_merges) for name in chosen]
    if not sheets:
        raise ValueError(f"sheet={shown(wanted)} is none of the sheets; they are {listed(names)}")
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(filled) > 1:
        readings = [Reading(f"the data is in {shown(s.name)}", {"sheet": s.name}) for s in filled]
        raise UnclearLayout(f"the workbook has {len(filled)} sheets", readings)
    return filled[0]


def _is_blank(cells: Iterable[Any]) -> bool:
    return not any(map(str.strip, map(str, cells)))


def _as_in_csv(cell: Any) -> Any:
    """Return a cell as CSV would have it: whole numbers as integers, and text on one line."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return getattr(cell, "value", cell)  # an error's text
