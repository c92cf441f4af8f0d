"""Split a text file's first lines into cells, and find the line that names the columns.

That is the first line that is as wide as the table, if it has words that do not come again below
it. Above ragged lines, it must have well-known names. Shorter lines above it are titles.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ufim._data.labels import clean_text
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.cell_parser import MISSING_WORDS, is_meant_as_number, number_in
from ufim._data.tables.names import KEYS, SLOT, Hint, folded, hint_of
from ufim._readers.text import Line

BLANKS = " "  # the separator that stands for runs of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the earlier: 0,5;0,2 has both
ENOUGH_CELLS = 2000  # of a line, to tell how it is written
_MOST_TITLE_LINES = 20
_MISSING = {word.lower() for word in MISSING_WORDS if word}


def split(text: str, separator: str, max_cells: int = ENOUGH_CELLS) -> list[str]:
    """Split the start of a line into clean cells."""
    cells = text.split(None if separator == BLANKS else separator, max_cells)
    if '"' in text:
        text = text.strip().replace("\t", " ") if separator == BLANKS else text
        with suppress(csv.Error):  # a cell of over 128 KiB
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return list(map(str.strip if text.isascii() else clean_text, cells[:max_cells]))


class LineGrid:
    """Lines, split by the given separator, or else by the one that makes most equally long.

    `width` is the length that most rows have. `first` is the first such row below any titles, and
    `top` is its position. `below` holds the later rows of that length.
    """

    def __init__(self, lines: list[Line], asked: Layout, max_cells: int = ENOUGH_CELLS) -> None:
        self.lines, self.asked, best = lines, asked, 0
        for separator in [asked.separator] if asked.separator else _separators(lines, asked):
            if separator == BLANKS and 2 * best >= len(lines):  # blanks are the last resort
                break
            rows = [split(line.text, separator, max_cells) for line in lines]
            # On a tie the longer rows win, since a title is short.
            count, width = max((n, width) for width, n in Counter(map(len, rows)).items())
            if not best or (width > 1 and count > best):
                self.separator, self.rows, self.width = separator, rows, width
                best = count if width > 1 else 0
        # With `skip_rows`, there are no titles left.
        self.upper_rows = self.rows[: _MOST_TITLE_LINES + 1 if asked.skip_rows is None else 1]
        self.top = next((at for at, row in enumerate(self.upper_rows) if self._is_full(row)), 0)
        self.first, *later = self.rows[self.top :]
        self.below = [row for row in later if len(row) == self.width]
        self.is_exact = all(len(row) == self.width for row in self.rows)
        n_uneven = len(later) - len(self.below) + (len(self.first) != self.width)
        self.is_rectangular = 4 * n_uneven <= len(later) + 2  # but for a slip

    def _is_full(self, row: list[str]) -> bool:
        n_filled = len(row) - row.count("")
        is_filled = 2 * n_filled > self.width or (not row[0] and n_filled > 0)
        return is_filled and abs(len(row) - self.width) <= 1

    def has_scores(self) -> bool:
        """Return whether most first lines have fractions, a column has, or the rows are one-hot."""
        body = self.rows[1:21] or self.rows
        if 2 * sum(any(map(_is_fraction, row)) for row in body) >= len(body):
            return True
        columns = zip(*self.below, strict=True) if self.is_rectangular else ()
        scores = list(filter(_could_be_scores, columns))
        cells = {cell.lower() for column in scores for cell in column}
        is_one_hot = len(scores) >= max(self.width - 1, 2) and not cells.isdisjoint(("0", "false"))
        return is_one_hot or any(map(_is_fraction, cells))

    def has_header(self) -> bool:
        """Return whether a table's first full row names its columns. Ask if nothing shows it."""
        row, below = self.first, [other for other in self.below if other != self.first]
        if self.asked.header is not None:
            return self.asked.header
        if not below:
            n_known = sum(hint_of(name) is not Hint.OTHER for name in row)
            return not any(map(is_number, row)) and (names_rows(row[0]) or n_known > 1)
        # R writes no name above the rows' names, so the columns are matched from the right.
        pairs = list(zip(row, list(zip(*below, strict=True))[-len(row) :], strict=False))
        above_numbers = [name for name, cells in pairs if _are_numbers(cells)]
        if 2 * sum(map(_is_value, above_numbers)) < len(above_numbers):
            return True
        if any(map(_is_fraction, row)) or any(mark in "".join(row) for mark in "[{"):
            return False
        if any(above_numbers):
            # pandas numbers the columns 0, 1, 2. Only from 2 on is that unlike a row of scores.
            names = [name for name, cells in pairs if name and _could_be_scores(cells)]
            if row[-2:] in (["0"], ["0", "1"]) and names and len(row) < 4 - is_number(row[0]):
                raise header_or_not(self.lines[self.top])
            are_distinct = len(set(names)) == len(names) >= min(2, len(row))
            return are_distinct and any(name.isdecimal() and name not in "01" for name in names)
        if self.first_is_mark():
            raise header_or_not(self.lines[self.top])
        if self.asked.item_separator and self.asked.item_separator in "".join(row):
            return False
        names = list(filter(None, row))
        recurring = set(names).intersection(cell for other in below for cell in other)
        return len(set(names)) == len(names) > 4 * len(recurring)

    def first_is_mark(self) -> bool:
        """Return whether the first row's cells come again below it, among only empty ones."""
        pairs = (pair for row in self.below for pair in zip(self.first, row, strict=False))
        has_gaps = all(self.first) and any("" in row for row in self.below)
        return has_gaps and all(cell in (name, "") for name, cell in pairs)

    def check_header_is_last(self) -> None:
        """Ask if a second header follows, as in a survey's export, or below a wide title."""
        if len(self.below) < 3 or {*map(len, self.rows[self.top : self.top + 2])} != {self.width}:
            return
        second, *below = self.below
        if second == self.first or any(map(is_number, second)):
            return
        unnamed = [cell for name, cell in zip(self.first, second, strict=True) if not name]
        columns = zip(second, zip(*below, strict=True), strict=True)
        above_numbers = [cell for cell, cells in columns if cell and _are_numbers(cells)]
        are_names = len(above_numbers) > 1 and not any(map(_is_value, above_numbers))
        if are_names or (unnamed and all(unnamed) and self.first[0]):
            options = {"skip_rows": self.lines[self.top].number, "header": True}
            doubt = f"{self.lines[self.top + 1]} seems to be a second header; keep only one"
            raise UnclearLayout(doubt, [Reading("it names the columns", options)])

    def header_of_baskets(self) -> int | None:
        """Return the position of a line such as id,items or Item 1,Item 2 above baskets."""
        for at, row in enumerate(() if self.asked.header is False else self.upper_rows):
            names, below = set(row) - {""}, [x for x in self.rows[at + 1 :] if x != row]
            has_ids = names_rows(row[0]) and 3 * len({other[0] for other in below}) > 2 * len(below)
            are_known = all(map(_names_baskets, names))
            if below and ((are_known and at == 0) or (len(row) > 1 and (are_known or has_ids))):
                cells = {cell for other in below for cell in other}
                if names.isdisjoint(cells) and not any(SLOT.fullmatch(folded(x)) for x in cells):
                    return at
            if len(names) > 1:  # which is no title
                break
        return 0 if self.asked.header else None

    def column_names(self, has_header: bool) -> list[Any]:
        """Return a name for each cell of a table's rows. Without a header, they are numbered."""
        names: list[Any] = self.first if has_header else [*range(self.width)]
        rows = self.below if has_header else [self.first, *self.below]
        ends_empty = not any(row[-1] for row in rows)  # as when a separator ends each row
        ids = [row[0] for row in rows]
        if ends_empty and (not has_header or len(names) == self.width - 1):
            names = [*names[: self.width - 1], ""]
        elif len(names) == self.width + 1 and not names[-1]:
            names = names[:-1]
        elif len(names) == self.width - 1 and len(set(ids)) == len(ids):
            names = names if any(map(_is_fraction, ids)) else ["", *names]  # as R writes them
        return [f"Unnamed: {at}" if at and name == "" else name for at, name in enumerate(names)]


def _separators(lines: list[Line], asked: Layout) -> list[str]:
    """Return those to try. The last stands for a table of one column, if no other gives more."""
    text, within_cells = "\n".join(line.text for line in lines), asked.item_separator
    marks = [mark for mark in SEPARATORS if mark in text]
    # One mark can part both the cells and their items, if quotes tell the two apart.
    if within_cells in marks and within_cells not in "".join(re.findall('"[^"]*"', text)):
        marks.remove(within_cells)
    return [*marks, *([] if within_cells else [BLANKS]), "," if within_cells != "," else "\t"]


def is_number(cell: str) -> bool:
    """Return whether a cell is meant as a number or a truth value."""
    return is_meant_as_number(cell) or number_in(cell) in (0, 1)


def _is_value(cell: str) -> bool:
    """Return whether a cell is a number, a truth value or a word such as NA."""
    return is_number(cell) or cell.lower() in _MISSING


def _is_fraction(cell: str) -> bool:
    return not cell.removeprefix("-").isdecimal() and is_meant_as_number(cell)


def _are_numbers(cells: Sequence[str]) -> bool:
    """Return whether most of the last cells that are not empty are numbers."""
    last = [cell for cell in cells[-8:] if cell]
    return any(map(is_number, last)) and 2 * sum(map(_is_value, last)) >= len(last)


def _could_be_scores(cells: Sequence[str]) -> bool:
    """Return whether cells hold numbers, and no integer but 0 and 1."""
    distinct = set(cells) - {""}
    are_values = all(_is_value(c) and (c in "01" or not c.isdecimal()) for c in distinct)
    return are_values and any(map(is_number, distinct))


def names_rows(cell: str) -> bool:
    """Return whether a header's cell stands above ids."""
    return hint_of(cell) in (*KEYS, Hint.UNNAMED)


def _names_baskets(cell: str) -> bool:
    return bool(SLOT.fullmatch(folded(cell))) or hint_of(cell) in (*KEYS, Hint.ITEM, Hint.PRODUCT)


def header_or_not(line: Line | str) -> UnclearLayout:
    """Return the question whether a first line is a header."""
    readings = [Reading("it is", {"header": True}), Reading("it is a row", {"header": False})]
    return UnclearLayout(f"{line} may be a title or a header", readings)
