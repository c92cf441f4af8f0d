"""Find the line that names a table's columns, among a text file's first lines.

It is the first line that is as wide as the table, if it has words that do not come again below it.
Above ragged lines, it must have well-known names. Shorter lines above it are titles.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.cell_parser import is_meant_as_number, number_in
from ufim._data.tables.names import KEYS, SLOT, Hint, folded, hint_of
from ufim._readers.sample import Line, SplitLines

Row = list[str]

_MOST_TITLE_LINES = 20


def is_number(cell: str) -> bool:
    """Return whether a cell is meant as a number or a truth value."""
    return is_meant_as_number(cell) or number_in(cell) in (0, 1)


def _is_value(cell: str) -> bool:
    """Return whether a cell is a number, a truth value or a word such as NA."""
    return is_number(cell) or (cell != "" and math.isnan(number_in(cell) or 0))


def is_fraction(cell: str) -> bool:
    return not cell.removeprefix("-").isdecimal() and is_meant_as_number(cell)


def could_be_scores(cells: Sequence[str]) -> bool:
    """Return whether cells hold numbers, and no integer but 0 and 1."""
    distinct = set(cells) - {""}
    are_values = all(_is_value(c) and (c in "01" or not c.isdecimal()) for c in distinct)
    return are_values and any(map(is_number, distinct))


def names_rows(cell: str) -> bool:
    """Return whether a header's cell stands above ids."""
    return hint_of(cell) in (*KEYS, Hint.UNNAMED)


def _upper_rows(grid: SplitLines, asked: Layout) -> list[Row]:
    """Return the rows that may be the header. With `skip_rows`, there are no titles left."""
    return grid.rows[: _MOST_TITLE_LINES + 1 if asked.skip_rows is None else 1]


def of_baskets(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of a line such as id,items or Item 1,Item 2 above baskets."""
    for at, row in enumerate(() if asked.header is False else _upper_rows(grid, asked)):
        names, below = set(row) - {""}, [other for other in grid.rows[at + 1 :] if other != row]
        cells_below = {cell for other in below for cell in other}
        has_ids = names_rows(row[0]) and len({other[0] for other in below}) > len(below) * 2 / 3
        are_known = all(
            SLOT.fullmatch(folded(x)) or hint_of(x) in (*KEYS, Hint.ITEM, Hint.PRODUCT)
            for x in names
        )
        is_new = (
            below
            and names.isdisjoint(cells_below)
            and not any(SLOT.fullmatch(folded(x)) for x in cells_below)
        )
        if is_new and ((are_known and at == 0) or (len(row) > 1 and (are_known or has_ids))):
            return at
        if len(names) > 1:  # which is no title
            break
    return 0 if asked.header else None


def first_full_row(grid: SplitLines, asked: Layout) -> int:
    """Return the position of the first row below the titles."""
    for at, row in enumerate(_upper_rows(grid, asked)):
        n_filled = len(row) - row.count("")
        is_filled = 2 * n_filled > grid.width or (not row[0] and n_filled)
        if abs(len(row) - grid.width) <= 1 and is_filled:
            return at
    return 0


def is_header(grid: SplitLines, at: int, asked: Layout) -> bool:
    """Return whether a table's first full row names its columns."""
    if asked.header is not None:
        return asked.header
    row = grid.rows[at]
    below = [other for other in grid.full_rows(at + 1) if other != row]
    # R writes no name above the rows' names, so the columns are matched from the right.
    columns = list(zip(*below, strict=True))[-len(row) :]
    if not columns:
        n_known = sum(hint_of(name) is not Hint.OTHER for name in row)
        return not any(map(is_number, row)) and (names_rows(row[0]) or n_known > 1)
    pairs = list(zip(row, columns, strict=False))
    above_numbers = [name for name, cells in pairs if _are_numbers(cells)]
    if 2 * sum(map(_is_value, above_numbers)) < len(above_numbers):
        return True
    if any(map(is_fraction, row)) or any(mark in "".join(row) for mark in "[{"):
        return False
    if any(above_numbers):
        # pandas numbers the columns 0, 1, 2. Only from 2 on can that be told from a row of scores.
        numbers = [name for name, cells in pairs if name and could_be_scores(cells)]
        if row[-2:] in (["0"], ["0", "1"]) and numbers and len(row) <= 2 + (not is_number(row[0])):
            raise header_or_not(grid.lines[at])
        are_distinct = len(set(numbers)) == len(numbers) >= min(2, len(row))
        return are_distinct and any(name.isdecimal() and name not in "01" for name in numbers)
    if names_marks(row, below):
        raise header_or_not(grid.lines[at])
    if asked.item_separator and asked.item_separator in "".join(row):
        return False
    cells_below = {cell for other in below for cell in other} - {""}
    names = [name for name in row if name]
    return len(set(names)) == len(names) and 4 * len(cells_below.intersection(names)) < len(names)


def _are_numbers(cells: Sequence[str]) -> bool:
    """Return whether most of the last cells that are not empty are numbers."""
    last = [cell for cell in cells[-8:] if cell]
    return any(map(is_number, last)) and 2 * sum(map(_is_value, last)) >= len(last)


def names_marks(row: Row, below: list[Row]) -> bool:
    """Return whether a full row's cells come again below it, with nothing else but empty cells."""
    pairs = (pair for other in below for pair in zip(row, other, strict=False))
    has_gaps = all(row) and any("" in other for other in below)
    return has_gaps and all(cell in (name, "") for name, cell in pairs)


def header_or_not(line: Line) -> UnclearLayout:
    """Return the question whether a first line is a header."""
    readings = [Reading("it is", {"header": True}), Reading("it is a row", {"header": False})]
    return UnclearLayout(f"{line.cited} may be a title or a header", readings)


def check_is_last(grid: SplitLines, at: int) -> None:
    """Ask if a second header follows, as in a survey's export, or below a title of many cells."""
    rows = grid.full_rows(at)
    if len(rows) < 4 or rows[:2] != grid.rows[at : at + 2] or rows[0] == rows[1]:
        return
    first, second, *below = rows
    if any(map(is_number, second)):
        return
    unnamed = [cell for name, cell in zip(first, second, strict=True) if not name]
    fills_gaps = unnamed and all(unnamed) and first[0]
    columns = zip(second, zip(*below, strict=True), strict=True)
    above_numbers = [cell for cell, cells in columns if cell and _are_numbers(cells)]
    if fills_gaps or (len(above_numbers) > 1 and not any(map(_is_value, above_numbers))):
        raise UnclearLayout(
            f"{grid.lines[at + 1].cited} seems to be a second header, and a table has only one",
            [Reading("it names the columns", {"skip_rows": grid.lines[at].number, "header": True})],
        )


def column_names(header: Row | None, rows: Sequence[Row]) -> list[Any]:
    """Return a name for each cell of the rows below the header."""
    width = len(rows[0]) if rows else len(header or ())
    ends_empty = not any(row[-1] for row in rows)  # as when a separator ends each row
    if header is None:
        names: list[Any] = [*range(width - 1), "" if ends_empty else width - 1]
    elif len(header) == width + 1 and not header[-1]:
        names = header[:-1]
    elif len(header) == width - 1 and ends_empty:
        names = [*header, ""]
    elif len(header) == width - 1 and _are_row_names([row[0] for row in rows]):
        names = ["", *header]  # as R writes them
    else:
        names = header
    return [f"Unnamed: {at}" if at and name == "" else name for at, name in enumerate(names)]


def _are_row_names(cells: Row) -> bool:
    return len(set(cells)) == len(cells) and not any(map(is_fraction, cells))
