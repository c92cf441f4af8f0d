"""A text file as blocks of whole lines, in UTF-8 for the native parsers, and its first lines."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ufim._data import limits
from ufim._data.labels import shown
from ufim._readers.line_parser import is_marked

BLOCK_BYTES = 1 << 20
ENCODING_ADVICE = 'name its encoding, such as encoding="cp1252" or encoding="utf-16"'
# Detection takes time by size, so of long lines it gets fewer.
_MOST_LINES = 100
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

    def __str__(self) -> str:
        return f"line {self.number}, {shown(self.text)},"


def blocks_of(content: Any, encoding: str) -> Iterator[bytes]:
    """Yield whole lines, many at a time. They end in line feeds, however they were saved."""
    # A bad byte becomes a surrogate, which cannot be encoded, and so shows its line.
    stream, n_lines = io.TextIOWrapper(content, encoding, "surrogateescape"), 0
    while text := stream.read(BLOCK_BYTES):
        text = text if n_lines else text.removeprefix("\ufeff")
        text += stream.readline(limits.MAX_LINE_BYTES)
        try:
            block = (text if text.endswith("\n") else text + "\n").encode()
        except UnicodeEncodeError as error:
            line = n_lines + text.count("\n", 0, error.start) + 1
            raise ValueError(f"line {line} is not {encoding} text; {ENCODING_ADVICE}") from None
        n_lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if len(block) - block.rfind(b"\n", 0, -1) - 2 > limits.MAX_LINE_BYTES:
            limit = f"the limit of {limits.MAX_LINE_BYTES >> 20} MiB"
            raise ValueError(f"line {n_lines} is longer than {limit}; end each transaction's line")
        yield block


def blanked(blocks: Iterable[bytes], n_lines: int) -> Iterator[bytes]:
    """Empty the first lines, which keeps the numbers of the others."""
    for block in blocks:
        if n_lines:
            *skipped, rest = block.split(b"\n", min(n_lines, len(block)))
            block, n_lines = b"\n" * len(skipped) + rest, n_lines - len(skipped)
        yield block


def sampled(blocks: Iterator[bytes], skips_comments: bool) -> tuple[bytes, list[Line]]:
    """Take blocks until they hold a few lines of content; return them as one, and the lines.

    Without `skips_comments`, a line that starts as a comment does is content too.
    """
    taken, lines, at, number, size = b"", list[Line](), 0, 0, 0
    while len(lines) < _ENOUGH_LINES and len(taken) < limits.MAX_LINE_BYTES:
        if not (more := b"".join(islice(blocks, len(taken) // BLOCK_BYTES + 1))):  # as much again
            break
        taken += more
        while len(lines) < _MOST_LINES and (row := _ROW.match(taken, at)):
            at, number, text = row.end(), number + row[0].count(b"\n"), row[0][:-1].decode()
            if not (_BARE.fullmatch(text) or (skips_comments and is_marked(row[0].strip()))):
                lines.append(Line(number, text))
                size += len(text)
            if len(lines) >= _ENOUGH_LINES and size > _ENOUGH_CHARACTERS:
                break
    return taken, lines
