"""Find the line that names a table's columns.

It does so by well-known names, or by standing above numbers without being such a row itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ufim._data.labels import shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.cells import NUMBER_LIKE, WORDS
from ufim._data.tables.names import ITEMS, KEYS, SCORES, Hint, ends_in_id, folded, hint_of, is_slot
from ufim._readers.sample import SplitLines

Row = list[str]

_MOST_TITLE_LINES = 20
_MOST_NAMES = 64  # that are looked up in a line


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number or a truth value."""
    return (
        cell.isdecimal() or bool(NUMBER_LIKE.fullmatch(cell)) or WORDS.get(cell.lower()) in (0, 1)
    )


def _is_fraction(cell: str) -> bool:
    return not cell.removeprefix("-").isdecimal() and bool(NUMBER_LIKE.fullmatch(cell))


def _is_binary(cell: str) -> bool:
    """Whether a cell is 0, 1, a truth value or missing."""
    return cell in ("0", "1") or cell.lower() in WORDS


def _is_value(cell: str) -> bool:
    return is_number(cell) or (cell != "" and _is_binary(cell))


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def names_rows(cell: str) -> bool:
    """Whether a header's cell stands above ids."""
    return hint_of(cell) in (*KEYS, Hint.UNNAMED)


def named_header(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of the line that has the caller's names, or well-known ones."""
    given = (*(asked.transaction or ()), *(asked.item or ()), *asked.ignore)
    wanted = {name for name in map(folded, given) if not name.isdecimal()} - {"none", "filename"}
    rows = grid.rows[: _most_above(asked) + 1]
    candidates = [at for at, row in enumerate(rows) if not at or _could_follow_a_title(grid, at)]
    for at in candidates:
        row = grid.rows[at]
        if wanted and wanted <= set(map(folded, row)):
            return at
        if _n_roles(row) > 1 and len(row) == grid.width and grid.is_rectangular(at):
            return at
    return next((at for at in candidates if _has_known_name(grid, at, asked)), None)


def _could_follow_a_title(grid: SplitLines, at: int) -> bool:
    row = grid.rows[at]
    if any(map(is_number, row[1:3])):
        return False
    if abs(len(row) - grid.width) <= 1 and grid.is_rectangular(at):
        return True
    return len(row) > 1 and names_rows(row[0]) and all(_n_filled(r) == 1 for r in grid.rows[:at])


def _most_above(asked: Layout) -> int:
    return _MOST_TITLE_LINES if asked.skip_rows is None else 0


def _names(row: Row) -> Row:
    return [cell for cell in row[:_MOST_NAMES] if cell and not is_number(cell)]


def _n_roles(row: Row) -> int:
    """How many of transaction, item and probability the row has a name for."""
    hints = {hint_of(name) for name in _names(row) if folded(name) != "p"}
    return sum(not hints.isdisjoint(role) for role in (KEYS, ITEMS, SCORES))


def _has_known_name(grid: SplitLines, at: int, asked: Layout) -> bool:
    """Whether a line with one well-known name is a header, and not a basket or a title."""
    row = grid.rows[at]
    n_names = 1 + _n_filled(row[1:])
    if any(_n_filled(above) >= n_names for above in grid.rows[:at]):  # a title is shorter
        return False
    below = [other for other in grid.rows[at + 1 :] if other != row]
    names = _names(row)
    is_table = 2 * _n_filled(row) > len(row) == grid.width > 1 and grid.is_rectangular(at)
    # A header's names do not come again as items.
    cells_below = {cell for other in below for cell in other}
    if not cells_below.isdisjoint(names) or any(map(_is_fraction, row)):
        return False
    if any(map(is_slot, names)):
        return len(row) > 1 and not any(map(is_slot, cells_below))
    if names_rows(row[0]) and len(row) > 1:  # above ids, which are numbered unless it is unnamed
        ids = {other[0] for other in below if any(map(str.isdecimal, other[0])) or not row[0]}
        if (is_above_ids := 3 * len(ids - {""}) > 2 * len(below)) or not row[0]:
            return is_above_ids
    if is_table and row == list(map(str, range(len(row)))):  # as pandas numbers its columns
        return bool(below) and not any(map(is_number, cells_below))
    if len(names) > 1 and (hint_of(row[0]) is Hint.TRANSACTION or ends_in_id(row[0])):
        return True
    if not (is_table and _n_roles(row)):
        above_baskets = {*KEYS, Hint.ITEM, Hint.PRODUCT}
        are_known = bool(names) and all(hint_of(name) in above_baskets for name in names)
        return are_known and bool(below) and not at and not holds_numbers(grid)
    if below or asked.header:
        return True
    if asked.format == "baskets":
        return False
    raise UnclearLayout(
        f"the only line, {shown(grid.lines[at].text)}, may be a header",
        [Reading("it is", {"header": True}), Reading("it is a basket", {"header": False})],
    )


def holds_numbers(grid: SplitLines) -> bool:
    """Whether the lines are rows of numbers, rather than lists of items."""
    rows, body = grid.rows, grid.rows[1:] or grid.rows
    if not rows or 2 * sum(any(map(_is_fraction, row)) for row in body) >= len(body):
        return bool(rows)
    if not grid.is_rectangular():
        return False
    full = [row for row in rows if len(row) == grid.width]
    columns = list(zip(*(full[1:] or full), strict=True))
    scores = [
        column
        for column in columns
        if all(_is_binary(c) or _is_fraction(c) for c in column) and any(map(is_number, column))
    ]
    if any(_is_fraction(cell) for column in scores for cell in column):
        return True
    has_absent_item = any(cell.lower() in ("0", "false") for column in scores for cell in column)
    if has_absent_item and len(scores) >= max(grid.width - 1, 2):
        return True
    upper, lower = full[: len(full) // 2], full[len(full) // 2 :]
    numeric = [
        at
        for at, cells in enumerate(zip(*lower, strict=True))
        if any(map(is_number, cells))
        and all(_is_binary(cell) or (len(lower) > 1 and is_number(cell)) for cell in cells)
    ]
    return grid.width > 1 and any(
        any(row[at] for at in numeric) and not any(_is_value(row[at]) for at in numeric)
        for row in upper[:_MOST_TITLE_LINES]
    )


def header_of_table(grid: SplitLines, asked: Layout) -> int | None:
    """Return the position of the header of a table without well-known names, if it has one."""
    rows = grid.rows[: _most_above(asked) + 2]
    full = [row for row in grid.rows if len(row) == grid.width]
    numeric = [at for at in range(grid.width) if any(is_number(row[at]) for row in full[-2:])]
    by_position = any(
        str(name).isdecimal() for name in (*(asked.transaction or ()), *(asked.item or ()))
    )
    if not numeric:
        is_full = [2 * _n_filled(row) > grid.width for row in rows[:-1]]  # unlike a title
        at = is_full.index(True) if any(is_full) else 0
        between = asked.item_separator
        is_data = not asked.header and (by_position or (between and _is_basket(grid, between)))
        return None if is_data else at
    n_above = 0
    for row in rows[:-1]:
        if len(row) == grid.width and 2 * sum(_is_value(row[at]) for at in numeric) >= len(numeric):
            break
        n_above += 1
    # Above the data, a title has fewer cells than the header, and a row of units has repeats.
    best = max(range(n_above), key=lambda at: _fit(rows[at], grid.width), default=None)
    if best is not None and _fit(rows[best], grid.width)[0]:
        return best
    if asked.header or (not by_position and _is_numbered(grid, n_above)):
        return n_above
    if best is None:
        return None
    number = grid.lines[n_above - 1].number
    raise UnclearLayout(
        f"line {number}, {shown(grid.lines[n_above - 1].text)}, is not as long as the rows below",
        [Reading("it is a title, and there is no header", {"skip_rows": number, "header": False})],
    )


def _is_basket(grid: SplitLines, item_separator: str) -> bool:
    """Whether a first row of words is like those below it, whose cells hold baskets."""
    first, *below = ([x.strip() for c in row for x in c.split(item_separator)] for row in grid.rows)
    if len(first) > len(grid.rows[0]) or any(not set(first).isdisjoint(row) for row in below):
        return True
    line = grid.lines[0]
    raise UnclearLayout(
        f"line {line.number}, {shown(line.text)}, may be a header",
        [Reading("it is", {"header": True}), Reading("it is a basket", {"header": False})],
    )


def _fit(row: Row, width: int) -> tuple[bool, int]:
    return abs(len(row) - width) <= 1, len(set(row) - {""})


def _is_numbered(grid: SplitLines, at: int) -> bool:
    """Whether a row of numbers is a header, as pandas writes for a bare matrix."""
    row, below = grid.rows[at], [r for r in grid.rows[at + 1 :] if len(r) == grid.width]
    columns = list(zip(*below, strict=True))
    names = [
        name
        for name, cells in zip(row, columns, strict=False)
        if name and all(_is_binary(cell) or _is_fraction(cell) for cell in cells)
    ]
    if not names or any(map(_is_fraction, row)) or len(set(names)) < len(names):
        return False
    if not all(map(_is_binary, names)):  # no probability, above nothing but probabilities
        return len(names) > 1 or len(row) == 1
    if names != ["0", "1"][: len(names)] or len(row) > len(names) + 1:
        return False
    if len(row) > len(names) and is_number(row[0]):
        return False
    line = grid.lines[at]
    raise UnclearLayout(
        f"line {line.number}, {shown(line.text)}, may be a row, or may number the columns",
        [Reading("it is a row", {"header": False}), Reading("it is the header", {"header": True})],
    )


def column_names(header: Row | None, rows: Sequence[Row]) -> list[Any]:
    """Return a name for each cell of the rows below the header."""
    width = len(rows[0]) if rows else len(header or ())
    ends_empty = not any(row[-1] for row in rows)
    if header is None:
        names: list[Any] = [*range(width - 1), "" if ends_empty else width - 1]
    elif len(header) == width + 1 and not header[-1]:
        names = header[:-1]
    elif len(header) == width - 1 and ends_empty:  # a separator ends each row
        names = [*header, ""]
    elif len(header) == width - 1 and _are_row_names([row[0] for row in rows]):
        names = ["", *header]  # as R writes them
    else:
        names = header
    return [f"Unnamed: {at}" if at and name == "" else name for at, name in enumerate(names)]


def _are_row_names(cells: Row) -> bool:
    return len(set(cells)) == len(cells) and not any(map(_is_fraction, cells))
