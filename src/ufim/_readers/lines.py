"""Read the formats that have one transaction on each line."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from ufim._data.labels import ids_from_file, labels_from_file, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.limits import check_size
from ufim._data.tables.columns import not_a_number
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, CsrArrays, Policy, checked_and_sorted
from ufim._data.values import as_probabilities
from ufim._readers.detect import Dialect
from ufim._readers.doubts import check_baskets
from ufim._readers.line_parser import BadLine, LineParser
from ufim._readers.sample import BLANKS, Line

_FORMS = {"pairs": "item:probability", "spmf": "item(probability)", "pami": "items:probabilities"}
# A probability inside a label shows that the rest of a file is not written as its start is.
_SWALLOWED = re.compile(rb"[:(](?:0?\.[0-9]++|1\.0++)\)?(?:[\s,;|\xff]|\xc2\xa0)")


class LineReader:
    """Takes one file, or several that are written alike."""

    def __init__(self, asked: Layout, policy: Policy) -> None:
        self._asked, self._policy = asked, policy
        self._parser = LineParser()
        # The context in which a doubt about the lines gets its readings tried.
        self.asking: Callable[[], AbstractContextManager[None]] = nullcontext
        self._layout = Layout("baskets")
        self._files: dict[str, int] = {}  # the first row of each that has any
        self._separators: dict[str, str] = {}  # of the basket files that have spaces, with a file

    def has(self, name: str) -> bool:
        """Whether a file held any transaction."""
        return name in self._files

    def add_file(
        self, name: str, blocks: Iterable[bytes], dialect: Dialect, sample: list[Line]
    ) -> None:
        """Parse blocks of whole lines, which are blank above the first transaction."""
        parser, layout, first_row = self._parser, dialect.layout, self._parser.n_rows
        if layout.format == "baskets" and any(" " in line.text.strip() for line in sample):
            self._separators.setdefault(dialect.separator, name)
        for mark in self._separators.keys() - {BLANKS} if BLANKS in self._separators else ():
            doubt = f"spaces seem to separate the items of {shown(self._separators[BLANKS])} alone"
            raise UnclearLayout(doubt, [Reading("they are part of names", {"separator": mark})])
        parser.start_file(
            str(layout.format),
            dialect.separator.encode(),
            dialect.id_place,
            dialect.any_comment,
            dialect.header_line.encode(),
        )
        try:
            for block in blocks:
                parser.feed(block.replace(b'"', b"") if layout.item_separator else block)
                check_size(parser.n_rows, parser.n_labels, parser.n_entries)
        except BadLine as error:
            raise _explained(layout, *error.args) from None
        if not self._files:
            self._layout = layout
        if parser.n_rows > first_row:
            if layout.timestamps != self._layout.timestamps:
                raise ValueError("only some of the files have ids; read them one by one")
            self._files[name] = first_row

    def finish(self) -> Transactions:
        """Check all that was parsed."""
        with self.asking():
            return self._checked()

    def _checked(self) -> Transactions:
        parser, layout, asked = self._parser, self._layout, self._asked
        csr, packed = parser.finish(), parser.labels()
        labels = labels_from_file(packed)
        is_guess = asked.format is None and not asked.transaction
        if is_guess:
            self._check_labels(csr, packed, labels)
        if is_guess and layout.format == "baskets" and parser.n_rows and not layout.timestamps:
            check_baskets(csr, labels, parser.line_of, asked, layout)
        if asked.values:
            csr[2][:] = as_probabilities(csr[2], asked.values)
        try:
            found = checked_and_sorted(csr, labels, self._policy, self._place)
        except BadEntry as error:
            are_mostly_above_one = (csr[2] > 1).mean() > 0.5  # as in age:30
            if is_guess and layout.format != "pami" and are_mostly_above_one:
                as_names = Reading("such text is part of the items' names", {"format": "baskets"})
                as_counts = Reading("the numbers are quantities", {"values": "presence"})
                raise UnclearLayout(str(error), [as_counts, as_names]) from None
            raise
        make_ids = partial(ids_from_file, parser.ids()) if layout.timestamps else None
        return found._replace(make_ids=make_ids, layout=layout)

    def _check_labels(self, csr: CsrArrays, packed: bytes, labels: list[Any]) -> None:
        if found := _SWALLOWED.search(packed):
            code = packed.count(b"\xff", 0, found.start())
            row = np.searchsorted(csr[0], (csr[1] == code).argmax(), side="right") - 1
            raise UnclearLayout(
                f"{self._place(int(row))}: {shown(labels[code])} holds a probability, but is not "
                "written like the other lines; use one form and one separator throughout",
                [Reading("it is an item's name", {"format": self._layout.format})],
            )

    def _place(self, row: int, _position: int = 0) -> str:
        name = list(self._files)[bisect_right(list(self._files.values()), row) - 1]
        return f"line {self._parser.line_of(row)}" + (name and f" of {name}")


def _explained(layout: Layout, line: int, kind: str, *texts: str) -> ValueError:
    if kind == "number":
        return BadEntry(not_a_number(f"line {line}", *texts))
    culprit = f"line {line}: {shown(texts[0])}"
    if kind == "quote":
        return BadEntry(f"{culprit} opens a quote that the line does not close; close or remove it")
    if kind == "id":
        return BadEntry(f"{culprit} lacks the id or timestamp that other lines have; add one")
    if kind == "count":
        message = f"{culprit} does not have one probability for each item"
    else:
        message = f"{culprit} is not written as {_FORMS[str(layout.format)]}"
    if not layout.timestamps and (kind == "count" or texts[0][:1].isdigit()):
        return UnclearLayout(
            message, [Reading("lines start with a timestamp or an id", {"timestamps": True})]
        )
    return BadEntry(
        f"{message}; put quotes round a name that holds the separator, and start a comment or "
        'a title with "# "'
    )
