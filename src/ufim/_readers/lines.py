"""Read the formats that have one transaction on each line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from itertools import chain

import numpy as np

from ufim._data.labels import ids_from_file, labels_from_file, shown
from ufim._data.limits import check_size
from ufim._data.tables.cells import NotANumber
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, Fault, Policy, checked_and_sorted
from ufim._readers.detect import LineDialect
from ufim._readers.line_parser import BadLine, LineParser

FORMS = {"pairs": "item:probability", "spmf": "item(probability)", "pami": "items:probabilities"}
AS_NAMES = 'if such text is part of the items\' names, pass format="baskets"'
# A probability inside a label shows that the rest of a file is not written as its start is.
_SWALLOWED = re.compile(rb"[:(](?:0?\.[0-9]++|1\.0++)\)?(?:[\s,;|\xff]|\xc2\xa0)")


def read_lines(
    blocks: Iterable[bytes], dialect: LineDialect, timestamps: bool, policy: Policy
) -> Transactions:
    """Parse blocks of whole lines."""
    blocks = iter(blocks)
    skipped = dialect.first_line - 1
    first = b"\n" * skipped + next(blocks).split(b"\n", skipped)[-1]
    parser = LineParser(len(first) // 2, len(first))  # for a large file, enough for huge pages
    parser.configure(dialect.style, dialect.separator.encode(), timestamps, dialect.any_comment)
    try:
        for block in chain([first], blocks):
            parser.feed(block)
            check_size(parser.n_rows, parser.n_labels, parser.n_entries)
    except BadLine as error:
        raise BadEntry(_explain(dialect, timestamps, *error.args)) from None
    csr = parser.finish()
    packed = parser.labels()
    labels = labels_from_file(packed)
    if dialect.is_guess and (found := _SWALLOWED.search(packed)):
        code = packed.count(b"\xff", 0, found.start())
        row = np.searchsorted(csr[0], (csr[1] == code).argmax(), side="right") - 1
        raise BadEntry(
            f"line {parser.line_of(int(row))}: {shown(labels[code])} holds a probability, but is "
            "not written like the other lines; use one form and one separator throughout, or "
            f'pass format="{dialect.style}" if it is an item\'s name'
        )

    def place(fault: Fault) -> str:
        return f"line {parser.line_of(fault.row)}"

    try:
        rows = checked_and_sorted(csr, labels, policy, place)
    except BadEntry as error:
        if dialect.is_guess and "not a probability" in str(error):
            raise BadEntry(f"{error}; {AS_NAMES}") from None
        raise
    return rows._replace(make_ids=partial(ids_from_file, parser.stamps())) if timestamps else rows


def _explain(dialect: LineDialect, timestamps: bool, line: int, kind: str, *texts: str) -> str:
    if kind == "number":
        return NotANumber(texts[1]).explain(f"line {line}", texts[0])
    culprit = f"line {line}: {shown(texts[0])}"
    if kind == "quote":
        return f"{culprit} opens a quote that the line does not close; close or remove it"
    if kind == "count":
        message = f"{culprit} does not have one probability for each item"
    else:
        message = f"{culprit} is not written as {FORMS[dialect.style]}"
    if not timestamps and (kind == "count" or texts[0][:1].isdigit()):
        return f"{message}; if lines start with a timestamp or an id, pass timestamps=True"
    return (
        f"{message}; put quotes round a name that holds the separator, and start a comment or "
        'a title with "# "'
    )
