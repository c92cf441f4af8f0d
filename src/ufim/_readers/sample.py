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
from ufim._data.labels import clean_text
from ufim._readers.source import BLOCK_BYTES, ENCODING_ADVICE

BLANKS = ""  # the separator that stands for runs of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the earlier: 0,5;0,2 has both
ENOUGH_LINES = 6
ENOUGH_CELLS = 2000

# Blank lines and the comments that _lines.pyx always takes for such.
_FILLER = re.compile(
    rb"""(?: (?:[ \t,;|]|"")*+ \n++
           | [ \t]*+ (?:[#%@](?=[ \t\n])|\#\#|%%|@@|@ITEM=|@CONVERTED_|```) .*+ \n )*+""",
    re.VERBOSE,
)


class Line(NamedTuple):
    """A line that is neither blank nor a comment."""

    number: int
    text: str


class Grid(NamedTuple):
    """Lines, split into cells."""

    separator: str
    lines: list[Line]
    rows: list[list[str]]
    width: int  # that most rows have


def sampled(blocks: Iterator[bytes]) -> tuple[bytes, list[Line]]:
    """Take blocks until they hold a few lines of content; return them as one, and the lines."""
    start = next(blocks, b"")
    lines = _first_lines(start)
    while len(lines) < ENOUGH_LINES and len(start) < limits.MAX_LINE_BYTES:
        more = b"".join(islice(blocks, len(start) // BLOCK_BYTES + 1))
        if not more:
            break
        start += more
        lines = _first_lines(start)
    return start, lines


def _first_lines(block: bytes) -> list[Line]:
    """Take up to 100 lines; of long ones fewer, as the time that detection takes goes by size."""
    if block.count(b"\0", 0, 4096) > max(min(len(block), 4096) // 16, 1):
        raise ValueError(f"it is not text, Parquet or .npy; if it is text, {ENCODING_ADVICE}")
    lines: list[Line] = []
    start = number = size = 0
    while len(lines) < 100 and (size < 8192 or len(lines) < ENOUGH_LINES):
        filler = _FILLER.match(block, start)
        assert filler is not None
        stop = block.find(b"\n", filler.end())
        if stop < 0:
            break
        text = block[filler.end() : stop].decode()
        start, number = stop + 1, number + block.count(b"\n", start, stop + 1)
        if text.strip():
            lines.append(Line(number, text))
            size += len(text)
    return lines


def split(text: str, separator: str, max_cells: int = ENOUGH_CELLS) -> list[str]:
    """Split the start of a line into clean cells."""
    cells = text.split(separator or None, max_cells)[:max_cells]
    if '"' in text:
        text = text if separator else text.strip().replace("\t", " ")
        reader = csv.reader([text], delimiter=separator or " ", skipinitialspace=True)
        with suppress(csv.Error):  # a cell of over 128 KiB
            cells = next(reader, [])[:max_cells]
    return list(map(str.strip if text.isascii() else clean_text, cells))


def as_grid(lines: list[Line], separator: str | None, max_cells: int = ENOUGH_CELLS) -> Grid:
    """Split lines by the given separator, or by the one that makes most rows equally long."""
    if separator is not None:
        candidates = [separator]
    else:
        candidates = [s for s in SEPARATORS if any(s in line.text for line in lines)] + [BLANKS]
    best, best_score = Grid(",", lines, [[clean_text(line.text)] for line in lines], 1), 0
    for candidate in candidates if lines else []:
        if candidate == BLANKS and 2 * best_score >= len(lines):
            break
        rows = [split(line.text, candidate, max_cells) for line in lines]
        # On a tie the longer rows win, since a title is short.
        score, width = max((count, width) for width, count in Counter(map(len, rows)).items())
        if separator is not None or (width > 1 and score > best_score):
            best, best_score = Grid(candidate, lines, rows, width), score
    return best
