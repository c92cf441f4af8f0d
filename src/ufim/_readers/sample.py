"""A text file's first lines, and how they split into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ufim._data import limits
from ufim._data.labels import clean_text, shown
from ufim._readers.filler import starts_as_comment
from ufim._readers.text import BLOCK_BYTES, ENCODING_ADVICE

BLANKS = " "  # the separator that stands for runs of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the earlier: 0,5;0,2 has both
# Detection takes time by size, so of long lines it gets fewer, and only their first cells.
ENOUGH_CELLS = 2000
_MOST_LINES = 100
FEWEST_LINES = 4  # fewer show no pattern
FEWEST_NUMBERED_LINES = 10  # and integers fall into one by chance more easily than names do
_ENOUGH_LINES = 6
_ENOUGH_CHARACTERS = 8192

# A line without quotes; or a table's row, whose quoted cells may hold line ends; or any line.
_CELL = rb'(?:"(?:[^"]|""){0,4096}+"|[^"\n\t;,|]*+)'
_ROW = re.compile(rb'(?:[^"\n]*+|(?!#)(?:%b[\t;,|])*+%b|.*)\n' % (_CELL, _CELL))
_BARE = re.compile(r'(?:[\s;,|]|"")*+')


class Line(NamedTuple):
    """A line that is neither blank nor a comment."""

    number: int  # where it ends, if quotes make it span several
    text: str

    @property
    def cited(self) -> str:
        """As the subject of a message."""
        return f"line {self.number}, {shown(self.text)},"


class SplitLines(NamedTuple):
    """Lines, split into cells."""

    separator: str
    lines: list[Line]
    rows: list[list[str]]
    width: int  # that most rows have

    def is_rectangular(self, start: int = 0) -> bool:
        """Whether the rows from `start` on are equally long, but for a title or a slip."""
        rows = self.rows[start:]
        return 4 * (len(rows) - len(self.full_rows(start))) <= len(rows) + 1

    def full_rows(self, start: int = 0) -> list[list[str]]:
        return [row for row in self.rows[start:] if len(row) == self.width]


def sampled(blocks: Iterator[bytes], keeps_marked: bool) -> tuple[bytes, list[Line]]:
    """Take blocks until they hold a few lines of content; return them as one, and the lines.

    With `keeps_marked`, a line that starts as a comment does is content too.
    """
    start, lines = b"", list[Line]()
    while len(lines) < _ENOUGH_LINES and len(start) < limits.MAX_LINE_BYTES:
        if not (more := b"".join(islice(blocks, len(start) // BLOCK_BYTES + 1))):  # as much again
            break
        start += more
        lines = _first_lines(start, keeps_marked)
    return start, lines


def _first_lines(block: bytes, keeps_marked: bool) -> list[Line]:
    opening = block[:_ENOUGH_CHARACTERS]
    if opening.count(b"\0") > max(len(opening) // 16, 1):  # a stray one is only padding
        raise ValueError(
            f"it is not text, Parquet, .npy or a workbook; if it is text, {ENCODING_ADVICE}"
        )
    lines: list[Line] = []
    start = number = size = 0
    while row := _ROW.match(block, start):
        start, number, text = row.end(), number + row[0].count(b"\n"), row[0][:-1].decode()
        is_comment = text.strip() and not keeps_marked and starts_as_comment(row[0].strip())
        if not (is_comment or _BARE.fullmatch(text)):
            lines.append(Line(number, text))
            size += len(text)
        if len(lines) == _MOST_LINES or (size > _ENOUGH_CHARACTERS and len(lines) >= _ENOUGH_LINES):
            break
    return lines


def split(text: str, separator: str, max_cells: int = ENOUGH_CELLS) -> list[str]:
    """Split the start of a line into clean cells."""
    cells = text.split(None if separator == BLANKS else separator, max_cells)[:max_cells]
    if '"' in text:
        text = text.strip().replace("\t", " ") if separator == BLANKS else text
        reader = csv.reader([text], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # a cell of over 128 KiB
            cells = next(reader, [])[:max_cells]
    return list(map(str.strip if text.isascii() else clean_text, cells))


def as_grid(
    lines: list[Line], separator: str | None, within_cells: str = "", max_cells: int = ENOUGH_CELLS
) -> SplitLines:
    """Split lines by the given separator, or by the one that makes most rows equally long.

    `within_cells` is what separates the items of one cell.
    """
    if separator is not None:
        candidates = [separator]
    else:
        candidates = [s for s in SEPARATORS if any(s in line.text for line in lines)]
        # One mark can part both the cells and their items, if quotes tell the two apart.
        quoted = "".join(cell for line in lines for cell in re.findall('"[^"]*"', line.text))
        candidates = [s for s in candidates if s != within_cells or s in quoted]
        candidates += [] if within_cells else [BLANKS]
    best, best_score = None, 0
    for candidate in candidates:
        if candidate == BLANKS and 2 * best_score >= len(lines):  # blanks are the last resort
            break
        rows = [split(line.text, candidate, max_cells) for line in lines]
        # On a tie the longer rows win, since a title is short.
        score, width = max((count, width) for width, count in Counter(map(len, rows)).items())
        if separator is not None or (width > 1 and score > best_score):
            best, best_score = SplitLines(candidate, lines, rows, width), score
    unused = "," if within_cells != "," else "\t"  # for a table of one column
    return best or SplitLines(unused, lines, [split(line.text, unused) for line in lines], 1)
