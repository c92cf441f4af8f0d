"""Tell a table from a file of baskets, and find its header."""

from __future__ import annotations

import re
from typing import Any

from ufim._data.labels import clean_text
from ufim._data.tables.cells import NUMBER_LIKE, WORDS
from ufim._data.tables.names import USUAL, Choice, folded, names_ids, usual
from ufim._readers.sample import Grid

INTEGER = re.compile(r"-?[0-9]+")


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number or a truth value."""
    return bool(NUMBER_LIKE.fullmatch(cell)) or WORDS.get(cell.lower()) in (0, 1)


def is_fraction(cell: str) -> bool:
    """Whether a cell is a number that is not written as an integer."""
    return bool(NUMBER_LIKE.fullmatch(cell)) and not INTEGER.fullmatch(cell)


def is_binary(cell: str) -> bool:
    """Whether a cell is 0, 1, a truth value or missing."""
    return cell in ("0", "1") or cell.lower() in WORDS


def names_long_columns(row: list[Any]) -> bool:
    """Whether a row is the header of a long table."""
    names = [folded(cell) for cell in row[:64]]
    has_partner = usual("transaction", names) or usual("probability", names)
    return bool(has_partner and usual("item", names))


def is_table(grid: Grid) -> bool:
    """Whether the lines are rows of columns, rather than lists of items."""
    rows, width = grid.rows, grid.width
    if not rows or not width:
        return False
    corner = folded(rows[0][0]) if rows[0] else ""
    if width > 1 and (corner == "id" or USUAL["transaction"][0].fullmatch(corner)):
        return True
    if len(rows) == 1 and corner.endswith(("id", "index")) and names_ids(rows[0][0]):
        return True
    body = rows[1:] or rows
    if 2 * sum(any(map(is_fraction, row)) for row in body) >= len(body):
        return True
    not_binary = [cell for row in rows for cell in row if not is_binary(cell)]
    if not_binary and all(map(is_fraction, not_binary)):
        return True
    full = [row for row in rows if len(row) == width]
    if 4 * (len(rows) - len(full)) > len(rows) + 1:  # more ragged than a title or a slip explains
        return False
    if any(map(names_long_columns, rows[:10])):
        return True
    upper, lower = full[: len(full) // 2], full[len(full) // 2 :]
    return _is_one_hot(lower, width) or _has_words_above_numbers(upper, lower)


def _is_one_hot(rows: list[list[str]], width: int) -> bool:
    """As baskets, these rows would each repeat an item."""
    counts = [sum(is_fraction(c) or (c != "" and is_binary(c)) for c in row) for row in rows]
    has_absent_item = any(cell.lower() in ("0", "false") for row in rows for cell in row)
    return has_absent_item and min(counts) >= max(width - 1, 3)


def _has_words_above_numbers(upper: list[list[str]], lower: list[list[str]]) -> bool:
    numeric = [
        at
        for at, cells in enumerate(zip(*lower, strict=True))
        if any(map(is_number, cells))
        and all(is_binary(cell) or (len(lower) > 1 and is_number(cell)) for cell in cells)
    ]
    if not numeric or not upper or len(upper[0]) < 2:
        return False
    return any(
        any(row[at] for at in numeric) and not any(is_number(row[at]) for at in numeric)
        for row in upper[:10]
    )


def find_header(grid: Grid, choice: Choice) -> int | None:
    """Return the header's position in the grid, below any title; None if there is none."""
    rows = grid.rows
    wanted = {folded(name) for name in (choice.transaction, choice.item) if name is not None}
    by_position = bool(wanted) and all(map(str.isdecimal, wanted))
    for at, row in enumerate(rows[:20]):
        if len(row) < grid.width - 1:
            continue
        if names_long_columns(row) or (
            wanted and not by_position and wanted <= {*map(folded, row)}
        ):
            return at
    if _is_numbered(rows) and not by_position:
        return 0
    full = [row for row in rows if len(row) == grid.width]
    numeric = [at for at in range(grid.width) if any(is_number(row[at]) for row in full[-2:])]
    if not numeric:
        return None if by_position else 0
    n_above = 0
    for row in rows[:-1]:
        if len(row) == grid.width and 2 * sum(_is_value(row[at]) for at in numeric) >= len(numeric):
            break
        n_above += 1
    # Above the data, a title has fewer cells than the header, and a row of units has repeats.
    return max(range(n_above), key=lambda at: _fit(rows[at], grid.width), default=None)


def _fit(row: list[str], width: int) -> tuple[bool, int]:
    return abs(len(row) - width) <= 1, len(set(row) - {""})


def _is_value(cell: str) -> bool:
    return is_number(cell) or (cell != "" and is_binary(cell))


def _is_numbered(rows: list[list[str]]) -> bool:
    """Whether the first row names columns by integers, as pandas does for a bare matrix."""
    corner, *names = rows[0] or [""]
    names = [name for name in names if name]
    has_ids = not is_number(corner)
    names = names if has_ids else [corner, *names]
    if not names or any(map(is_fraction, names)) or len(set(names)) < len(names):
        return False
    if len(rows[0]) != len(rows[-1]):
        return False
    below = [cell for row in rows[1:] for cell in row[-len(names) :]]
    if any(name.isdecimal() and not is_binary(name) for name in names[not has_ids :]):
        return all(is_fraction(cell) or is_binary(cell) for cell in below)
    return names == ["0", "1"][: len(names)] and (not corner or all(map(is_fraction, below or "0")))


def column_names(header: list[str] | None, sample: list[list[str]]) -> list[Any]:
    """Return a name for each cell of the rows below the header."""
    if header is None:
        *numbers, last = range(len(sample[0]))
        return [*numbers, last if any(row[-1] for row in sample) else ""]
    names = list(map(clean_text, header))
    width = len(sample[0]) if sample else len(names)
    if len(names) == width + 1 and not names[-1]:
        return names[:-1]
    if len(names) == width - 1:  # R leaves its row names unnamed, or a separator ends each row
        if not any(row[-1] for row in sample):
            return [*names, ""]
        row_names = {row[0] for row in sample}
        if len(row_names) == len(sample) and not any(map(is_fraction, row_names)):
            return ["", *names]
    return names
