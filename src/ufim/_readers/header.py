"""Find the line that names a table's columns, among a text file's first lines.

A line does so if it has the caller's names or well-known ones, or if it stands above numbers and is
no such row itself. Shorter lines above it are titles.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.cell_parser import is_meant_as_number, number_in
from ufim._data.tables.names import (
    ITEMS,
    KEYS,
    SCORES,
    Hint,
    ends_in_id,
    folded,
    hint_of,
    is_slot,
    matches,
)
from ufim._readers.sample import Line, SplitLines

Row = list[str]

_MOST_TITLE_LINES = 20
_MOST_NAMES = 64  # that are looked up in a line


def is_number(cell: str) -> bool:
    """Return whether a cell is meant as a number or a truth value."""
    return is_meant_as_number(cell) or number_in(cell) in (0, 1)


def is_missing(cell: str) -> bool:
    return math.isnan(number_in(cell) or 0)


def is_fraction(cell: str) -> bool:
    return not cell.removeprefix("-").isdecimal() and is_meant_as_number(cell)


def is_binary(cell: str) -> bool:
    """Return whether a cell is 0, 1, a truth value or missing."""
    return cell in ("0", "1") or is_missing(cell) or (cell.isalpha() and is_number(cell))


def could_be_scores(cells: Sequence[str]) -> bool:
    return all(is_binary(cell) or is_fraction(cell) for cell in cells)


def names_rows(cell: str) -> bool:
    """Return whether a header's cell stands above ids."""
    return hint_of(cell) in (*KEYS, Hint.UNNAMED)


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _header_or_not(line: Line, otherwise: str) -> UnclearLayout:
    return UnclearLayout(
        f"{line.cited} may be a header",
        [
            Reading("it is a header", {"header": True}),
            Reading(f"it is {otherwise}", {"header": False}),
        ],
    )


def _upper_rows(grid: SplitLines, asked: Layout) -> list[Row]:
    """Return the rows that may be the header. With `skip_rows`, there are no titles left."""
    return grid.rows[: _MOST_TITLE_LINES + 1 if asked.skip_rows is None else 1]


def by_names(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of the line that has the caller's names, or well-known ones."""
    given = (*(asked.transaction or ()), *(asked.item or ()), *asked.score_columns, *asked.ignore)
    wanted = [x for x in given if not str(x).isdecimal() and x not in ("none", "filename", "*")]
    upper = range(len(_upper_rows(grid, asked)))
    candidates = [at for at in upper if at == 0 or _could_follow_a_title(grid, at)]
    for at in candidates:
        row = grid.rows[at]
        cells = set(map(folded, row)) if wanted else ()
        if wanted and all(folded(x) in cells or any(matches(c, x) for c in row) for x in wanted):
            return at
        if _n_roles(row) > 1 and len(row) == grid.width and grid.is_rectangular(at):
            return at
    return next((at for at in candidates if _has_known_name(grid, at, asked)), None)


def _could_follow_a_title(grid: SplitLines, at: int) -> bool:
    """Return whether a line of words starts a table, or is above ids and below single cells."""
    row = grid.rows[at]
    if any(map(is_number, row[1:3])):
        return False
    if abs(len(row) - grid.width) <= 1 and grid.is_rectangular(at):
        return True
    return len(row) > 1 and all(_n_filled(r) == 1 for r in grid.rows[:at]) and names_rows(row[0])


def _names(row: Row) -> Row:
    return [cell for cell in row[:_MOST_NAMES] if cell and not is_number(cell)]


def _n_roles(row: Row) -> int:
    """Return for how many of transaction, item and probability the row has a name."""
    hints = {hint_of(name) for name in _names(row) if folded(name) != "p"}
    return sum(not hints.isdisjoint(role) for role in (KEYS, ITEMS, SCORES))


def _has_known_name(grid: SplitLines, at: int, asked: Layout) -> bool:
    """Return whether a line with one well-known name is a header, and no basket or title."""
    row, names = grid.rows[at], _names(grid.rows[at])
    if any(_n_filled(title) > _n_filled(row[1:]) for title in grid.rows[:at]):
        return False  # a title is shorter than the header
    below = [other for other in grid.rows[at + 1 :] if other != row]
    cells_below = {cell for other in below for cell in other}
    if not cells_below.isdisjoint(names) or any(map(is_fraction, row)):
        return False  # a header's names do not come again as items
    if len(row) > 1 and any(map(is_slot, names)):  # Item 1,Item 2
        return not any(map(is_slot, cells_below))
    if len(row) > 1 and names_rows(row[0]):  # above ids, which have digits unless it is blank
        ids = {r[0] for r in below if r[0] and (not row[0] or any(map(str.isdecimal, r[0])))}
        if len(ids) > len(below) * 2 / 3 or not row[0]:
            return len(ids) > len(below) * 2 / 3
    if len(names) > 1 and (hint_of(row[0]) is Hint.TRANSACTION or ends_in_id(row[0])):
        return True  # no item is called tid or user_id
    if 2 * _n_filled(row) > len(row) == grid.width > 1 and grid.is_rectangular(at):
        if row == list(map(str, range(len(row)))):  # 0,1,2 above words
            return bool(below) and not any(map(is_number, cells_below))
        if _n_roles(row) and not (below or asked.header or asked.format == "baskets"):
            raise _header_or_not(grid.lines[at], "a basket")
        return bool(_n_roles(row) and (below or asked.header))
    # What remains is a first line such as "items", above baskets.
    are_known = names and all(hint_of(name) in (*KEYS, Hint.ITEM, Hint.PRODUCT) for name in names)
    return bool(are_known and below) and at == 0 and not any(map(is_fraction, below[-1]))


def numeric_columns(grid: SplitLines) -> list[int]:
    """Return the columns in which most of the last rows' cells are numbers, if not missing."""
    rows = grid.full_rows()
    known = (
        [c for c in cells if not is_missing(c)]
        for cells in zip(*rows[len(rows) // 2 :][-8:], strict=True)
    )
    return [
        at for at, cells in enumerate(known) if 2 * sum(map(is_number, cells)) >= len(cells) > 0
    ]


def above_numbers(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of the line that has words where the rows below have numbers."""
    numeric = numeric_columns(grid)

    def is_no_data(row: Row) -> bool:
        if len(row) != grid.width:
            return True
        cells = [row[at] for at in numeric]
        return 2 * sum(is_number(c) or (c != "" and is_missing(c)) for c in cells) < len(cells)

    above = list(takewhile(is_no_data, _upper_rows(grid, asked)[: len(grid.rows) - 1]))
    fitting = [
        at
        for at, row in enumerate(above)
        if len(row) == grid.width or (abs(len(row) - grid.width) == 1 and not is_number(row[0]))
    ]
    # A title has fewer cells than the header, and a row of units has repeats.
    return (
        max(fitting, key=lambda at: len(set(above[at]) - {""}), default=None) if numeric else None
    )


def of_table(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of the header, for what is surely a table, if nothing else shows it."""
    upper = _upper_rows(grid, asked)
    full = (
        at
        for at, row in enumerate(upper)
        if len(row) >= grid.width - 1 and 2 * _n_filled(row) > grid.width
    )
    first = next(full, 0)
    if numeric_columns(grid):
        first = next((at for at, row in enumerate(upper) if len(row) == grid.width), 0)
    positions = (*(asked.transaction or ()), *(asked.item or ()))
    if asked.header:
        return first
    if not any(str(name).isdecimal() for name in positions):
        is_header = _is_numbered if numeric_columns(grid) else _is_unlike_the_rest
        if is_header(grid, first, asked):
            return first
    if first and len(upper[first - 1]) != grid.width:
        title = grid.lines[first - 1]
        as_title = {"skip_rows": title.number, "header": False}
        raise UnclearLayout(
            f"{title.cited} is not as long as the rows below",
            [Reading("it is a title, and there is no header", as_title)],
        )
    return None


def names_its_marks(grid: SplitLines, at: int) -> bool:
    """Return whether a full row's cells come again below it, with nothing else but empty cells."""
    row, below = grid.rows[at], grid.full_rows(at + 1)
    pairs = (pair for other in below for pair in zip(row, other, strict=False))
    is_full = all(row) and any("" in other for other in below)
    return is_full and all(cell in (name, "") for name, cell in pairs)


def _is_unlike_the_rest(grid: SplitLines, at: int, asked: Layout) -> bool:
    """Return whether few of a row's words come again in their columns, and none is a basket."""
    row = grid.rows[at]
    below = [other for other in grid.rows[at + 1 :] if other != row]
    if asked.item_separator and any(asked.item_separator in cell for cell in row):
        return False
    if names_its_marks(grid, at):
        raise _header_or_not(grid.lines[at], "a row")
    if any(cell.startswith("[") and cell.endswith("]") for cell in row):
        return False
    recurs = [any(other[i : i + 1] == [cell] for other in below) for i, cell in enumerate(row)]
    return (
        3 * sum(recurs) < len(row)
        and len(set(row) - {""}) == _n_filled(row)
        and bool(below or len(grid.rows) == 1)
    )


def _is_numbered(grid: SplitLines, at: int, _: Layout) -> bool:
    """Return whether a row of integers is a header, as pandas writes for a bare matrix."""
    row, columns = grid.rows[at], zip(*grid.full_rows(at + 1), strict=True)
    names = [
        name for name, cells in zip(row, columns, strict=False) if name and could_be_scores(cells)
    ]
    if not names or any(map(is_fraction, row)) or len(set(names)) < len(names):
        return False
    if not all(map(is_binary, names)):  # no probability, above nothing but probabilities
        return len(names) > 1 or len(row) == 1
    has_corner = len(row) == len(names) + 1 and not is_number(row[0])  # above the rows' names
    if names in (["0"], ["0", "1"]) and (len(row) == len(names) or has_corner):
        raise _header_or_not(grid.lines[at], "a row")
    return False


def check_is_last(grid: SplitLines, at: int) -> None:
    """Ask if a second header follows, as in a survey's export: it names what the first does not."""
    if len(grid.rows) < at + 4 or not len(grid.rows[at]) == len(grid.rows[at + 1]) == grid.width:
        return
    first, second, *below = grid.rows[at:]
    unnamed = [cell for name, cell in zip(first, second, strict=True) if not name]
    has_no_id = first[0] and not second[0] and all(row[0] for row in below)
    cells = [second[column] for column in numeric_columns(grid)]
    has_no_numbers = len(cells) > 1 and not any(is_number(c) or is_missing(c) for c in cells)
    if second != first and (has_no_numbers or (has_no_id and unnamed and all(unnamed))):
        raise UnclearLayout(
            f"{grid.lines[at + 1].cited} seems to be a second header; remove one of the two",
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
