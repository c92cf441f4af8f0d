"""Read a text file, as a table or as a line format."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from ufim._base.threads import Threads
from ufim._data.asking import asking
from ufim._data.layout import Layout
from ufim._data.tables.columns import Table
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.detect import detect
from ufim._readers.foreign import refuse_foreign
from ufim._readers.lines import LineReader
from ufim._readers.sample import sampled
from ufim._readers.text import BLOCK_BYTES, Text, blanked


def read_text(
    text: Text, name: str, asked: Layout, lines: LineReader, threads: Threads
) -> Table | None:
    """Return the file's table, or else add its lines to `lines` and return None.

    A stream can be read only once, so doubts about the lines are tried on its first block.
    """
    blocks = text.blocks()
    opening = next(blocks, b"")
    sees_all = len(opening) < BLOCK_BYTES and not name
    attempt = partial(_read_opening, opening)
    lines.asking = partial(asking, asked, attempt, sees_all)
    with lines.asking():
        return _read_blocks(chain([opening], blocks), name, asked, lines, threads)


def _read_blocks(
    blocks: Iterator[bytes], name: str, asked: Layout, lines: LineReader, threads: Threads
) -> Table | None:
    blocks = blanked(blocks, asked.skip_rows or 0)
    start, sample = sampled(blocks, asked.comments is False)
    refuse_foreign(start, sample, asked)
    dialect = detect(sample, asked)
    blocks = blanked(chain([start], blocks), dialect.lines_above)
    if not dialect.names:
        lines.add_file(name, blocks, dialect, sample)
        return None
    from ufim._readers.delimited import read_table

    # The files of a folder are joined column by column, for which all must have one type.
    return read_table(blocks, dialect._replace(types={}) if name else dialect, threads)


def _read_opening(opening: bytes, asked: Layout) -> Transactions:
    from ufim._data.tables.conversion import interpreted

    lines = LineReader(asked, Policy(asked.missing, asked.duplicates))
    with Threads(1) as threads:
        table = _read_blocks(iter([opening]), "", asked, lines, threads)
    return lines.finish() if table is None else interpreted(table, asked)
