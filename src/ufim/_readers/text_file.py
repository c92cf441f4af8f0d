"""Read a text file, as a table or as a line format."""

from __future__ import annotations

from itertools import chain

from ufim._base.threads import Threads
from ufim._data.layout import Layout
from ufim._data.tables.columns import Table
from ufim._readers.detect import detect
from ufim._readers.lines import LineReader
from ufim._readers.sample import sampled
from ufim._readers.text import Text, blanked


def read_text(
    text: Text, name: str, asked: Layout, lines: LineReader, threads: Threads
) -> Table | None:
    """Return the file's table, or else add its lines to `lines` and return None."""
    blocks = blanked(text.blocks(), asked.skip_rows or 0)
    start, sample = sampled(blocks)
    dialect = detect(sample, asked)
    blocks = blanked(chain([start], blocks), dialect.lines_above)
    if not dialect.names:
        lines.add_file(name, blocks, dialect, sample)
        return None
    from ufim._readers.delimited import read_table

    return read_table(blocks, dialect, threads)
