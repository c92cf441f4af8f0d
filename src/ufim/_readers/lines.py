"""Read the formats that have one transaction on each line.

Any text can be read as baskets, so those that were only guessed are checked for signs of a header,
ids or counts. The checks see all the lines as they were parsed: items numbered by first appearance,
repeats and all.
"""

import re
from collections.abc import Iterable
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from ufim._data.labels import ids_from_file, labels_from_file, shown
from ufim._data.layout import JOINERS, Layout, Reading, UnclearLayout
from ufim._data.limits import check_size
from ufim._data.tables.columns import not_a_number
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, as_probabilities, checked
from ufim._readers.detect import FEWEST_LINES, FEWEST_NUMBERED_LINES, Dialect
from ufim._readers.grid import BLANKS, header_or_not, is_number
from ufim._readers.line_parser import BadLine, LineParser

_FORMS = {"pairs": "item:probability", "spmf": "item(probability)", "pami": "items:probabilities"}
_FAULTS = {
    "quote": "opens a quote that the line does not close; close or remove it",
    "id": "lacks the id or timestamp that other lines have; add one",
    "count": "does not have one probability for each item",
    "entry": 'is not written as {}; quote a name with the separator, and start a title with "# "',
}
# A probability inside a label shows that the rest of a file is not written as its start is.
_SWALLOWED = re.compile(rb"[:(](?:0?\.[0-9]++|1\.0++)\)?(?:[\s,;|\xff]|\xc2\xa0)")
_HOLDS_PROBABILITY = re.compile(r"(?<![\w.])0\.[0-9]")
_MOST_LONELY_SHARE = 1 / 3  # with more lines like it, a line of unique items is nothing special
_MOST_LEADING_CELLS = 3  # IBM's Quest generator writes two ids and a count
_AS_IT_STANDS = Reading("each line is a basket, as it stands", {"format": "baskets"})
_AFTER_IDS = Reading("a line's first cell is no item", {"timestamps": True})


class LineReader:
    """Takes one file, or several that are written alike, and numbers all their items together."""

    def __init__(self, asked: Layout) -> None:
        self.asked, self._layout, self._parser = asked, Layout("baskets"), LineParser()
        self.first_rows: dict[str, int] = {}  # of each file that has any
        self._separators: dict[str, str] = {}  # of the basket files that have spaces, with a file

    def add_file(self, name: str, blocks: Iterable[bytes], dialect: Dialect, spaced: bool) -> None:
        """Parse blocks of whole lines, which are blank above the first transaction.

        `spaced` says whether the first lines hold spaces.
        """
        parser, layout, first_row = self._parser, dialect.layout, self._parser.n_rows
        separator = layout.item_separator or layout.separator or ","
        if layout.format == "baskets" and spaced:
            self._separators.setdefault(separator, name)
        for mark in self._separators.keys() - {BLANKS} if BLANKS in self._separators else ():
            doubt = f"spaces seem to separate the items of {shown(self._separators[BLANKS])} alone"
            raise UnclearLayout(doubt, [Reading("they are part of names", {"separator": mark})])
        parser.start_file(dialect, separator.encode())
        try:
            for block in blocks:
                n_labels = parser.feed(block.replace(b'"', b"") if layout.item_separator else block)
                check_size(parser.n_rows, n_labels, parser.n_entries)
        except BadLine as error:
            raise _explained(layout, *error.args) from None
        self._layout = self._layout if self.first_rows else layout
        if parser.n_rows > first_row:
            if layout.timestamps != self._layout.timestamps:
                raise ValueError("only some of the files have ids; read them one by one")
            self.first_rows[name] = first_row

    def finish(self) -> Transactions:
        """Check all that was parsed."""
        parser, layout, asked = self._parser, self._layout, self.asked
        csr, packed = parser.finish(), parser.labels()
        labels, is_guess = labels_from_file(packed), asked.format is None and not asked.transaction
        if is_guess and (swallowed := _SWALLOWED.search(packed)):
            code = packed.count(b"\xff", 0, swallowed.start())
            row = np.searchsorted(csr[0], (csr[1] == code).argmax(), side="right") - 1
            doubt = f"{shown(labels[code])} holds a probability, but is unlike the other lines"
            as_name = Reading("it is an item's name", {"format": layout.format})
            raise UnclearLayout(f"{self._place(int(row))}: {doubt}; write them alike", [as_name])
        if is_guess and layout.format == "baskets" and parser.n_rows and not layout.timestamps:
            self._check_baskets(csr[0], csr[1], labels)
        if asked.values:
            csr[2][:] = as_probabilities(csr[2], asked.values)
        try:
            found = checked(csr, labels, asked, self._place)
        except BadEntry as error:
            if is_guess and layout.format != "pami" and (csr[2] > 1).mean() > 0.5:  # as in age:30
                as_counts = Reading("the numbers are quantities", {"values": "presence"})
                raise UnclearLayout(str(error), [as_counts, _AS_IT_STANDS]) from None
            raise
        make_ids = partial(ids_from_file, parser.ids()) if layout.timestamps else None
        return found._replace(make_ids=make_ids, layout=layout)

    def _check_baskets(self, indptr: Any, codes: Any, labels: list[Any]) -> None:
        """Ask if the lines may be cells of baskets, have a header, or start with ids or counts."""
        lengths, opening = np.diff(indptr), [str(labels[code]) for code in codes[:100]]
        first = (self._layout.separator or ",").join(opening[: lengths[0]])
        if 2 * sum(bool(_HOLDS_PROBABILITY.search(text)) for text in opening) >= len(opening):
            doubt = f"{shown(first)} has probabilities in a form that ufim does not know"
            raise UnclearLayout(f"{self._place(0)}: {doubt}; write a:0.5", [_AS_IT_STANDS])
        for mark, label in product(JOINERS, labels if lengths.max() == 1 else ()):
            if mark in str(label) and not self.asked.item_separator:
                split = Reading("a cell holds a whole basket", {"item_separator": mark})
                raise UnclearLayout(f"{shown(label)} may be several items", [split, _AS_IT_STANDS])
        is_open = self.asked.header is None and not self._layout.header
        if is_open and self._is_first_apart(indptr, codes, labels):
            raise header_or_not(f"{self._place(0)}, {shown(first)},")
        if len(lengths) < FEWEST_LINES:
            return
        for at in range(min(lengths.min(), _MOST_LEADING_CELLS) if np.ptp(lengths) else 0):
            cells = zip(codes[indptr[:-1] + at], lengths - at - 1, strict=True)
            if all(str(labels[code]) == str(n_later) for code, n_later in cells):
                options = {"format": "baskets", "ignore": [*range(at + 1)]}
                readings = [Reading("those are the items", options) if at else _AFTER_IDS]
                raise UnclearLayout("each line counts its last cells", [*readings, _AS_IT_STANDS])
        if lengths.min() > 1 and _are_ids(codes[indptr[:-1]], labels, codes):
            doubt = f"each line seems to start with an id, such as {shown(opening[0])}"
            raise UnclearLayout(doubt, [_AFTER_IDS, _AS_IT_STANDS])

    def _is_first_apart(self, indptr: Any, codes: Any, labels: list[Any]) -> bool:
        """Return whether the first line has only words that never recur, unlike most others."""
        n_rows, n_first, line = len(indptr) - 1, codes[: indptr[1]].max() + 1, self._parser.line_of
        has_numbers = any(map(is_number, map(str, labels[:n_first])))
        if n_rows < 2 or has_numbers or codes[indptr[1] :].min() < n_first:
            return False
        # A column of baskets mostly has a name, and a title is set off by the only blank line.
        is_set_off = line(0) + 1 < line(1) == line(n_rows - 1) - n_rows + 2
        is_title = self.asked.item_separator or (is_set_off and n_rows >= FEWEST_LINES)
        if (n_first == 1 and is_title) or all(map(is_number, map(str, labels[n_first:]))):
            return True
        commonest = np.maximum.reduceat(np.bincount(codes)[codes], indptr[1:-1])
        return n_rows >= FEWEST_LINES - 1 and bool((commonest == 1).mean() <= _MOST_LONELY_SHARE)

    def _place(self, row: int, _position: int = 0) -> str:
        *_, name = (name for name, first_row in self.first_rows.items() if first_row <= row)
        return f"line {self._parser.line_of(row)}" + (name and f" of {name}")


def _are_ids(firsts: Any, labels: list[Any], codes: Any) -> bool:
    """Return whether the first items count up, or have digits and stand nowhere else.

    Those that repeat, as dates do, must be the only items with digits.
    """
    if isinstance(labels[0], int):
        steps = (labels[later] - labels[earlier] for earlier, later in pairwise(firsts))
        return len(firsts) >= FEWEST_NUMBERED_LINES and all(step == 1 for step in steps)
    if not all(_has_digit(labels[code]) for code in firsts):
        return False
    are_only_first = np.bincount(codes)[distinct := np.unique(firsts)].sum() == len(firsts)
    return are_only_first and len(distinct) in (len(firsts), sum(map(_has_digit, labels)))


def _has_digit(label: Any) -> bool:
    return any(map(str.isdecimal, str(label)))


def _explained(layout: Layout, line: int, fault: str, text: str, value: str = "") -> ValueError:
    if fault == "number":
        return BadEntry(not_a_number(f"line {line}", text, value))
    message = f"line {line}: {shown(text)} {_FAULTS[fault].format(_FORMS.get(str(layout.format)))}"
    if not layout.timestamps and (fault == "count" or (fault == "entry" and text[:1].isdigit())):
        return UnclearLayout(message, [_AFTER_IDS])
    return BadEntry(message)
