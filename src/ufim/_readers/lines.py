"""Read the formats that have one transaction on each line."""

import re
from collections.abc import Iterable
from functools import partial

import numpy as np

from ufim._data.labels import ids_from_file, labels_from_file, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.limits import check_size
from ufim._data.tables.columns import not_a_number
from ufim._data.transactions import Transactions
from ufim._data.validation import BadEntry, as_probabilities, checked
from ufim._readers.detect import Dialect
from ufim._readers.doubts import check_baskets
from ufim._readers.grid import BLANKS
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
            raise UnclearLayout(
                f"{self._place(int(row))}: {shown(labels[code])} holds a probability, but is not "
                "written like the other lines; use one form and one separator throughout",
                [Reading("it is an item's name", {"format": layout.format})],
            )
        if is_guess and layout.format == "baskets" and parser.n_rows and not layout.timestamps:
            check_baskets(csr, labels, parser.line_of, asked, layout)
        if asked.values:
            csr[2][:] = as_probabilities(csr[2], asked.values)
        try:
            found = checked(csr, labels, asked, self._place)
        except BadEntry as error:
            if is_guess and layout.format != "pami" and (csr[2] > 1).mean() > 0.5:  # as in age:30
                as_names = Reading("such text is part of the items' names", {"format": "baskets"})
                as_counts = Reading("the numbers are quantities", {"values": "presence"})
                raise UnclearLayout(str(error), [as_counts, as_names]) from None
            raise
        make_ids = partial(ids_from_file, parser.ids()) if layout.timestamps else None
        return found._replace(make_ids=make_ids, layout=layout)

    def _place(self, row: int, _position: int = 0) -> str:
        *_, name = (name for name, first_row in self.first_rows.items() if first_row <= row)
        return f"line {self._parser.line_of(row)}" + (name and f" of {name}")


def _explained(layout: Layout, line: int, fault: str, text: str, value: str = "") -> ValueError:
    if fault == "number":
        return BadEntry(not_a_number(f"line {line}", text, value))
    message = f"line {line}: {shown(text)} {_FAULTS[fault].format(_FORMS.get(str(layout.format)))}"
    if not layout.timestamps and (fault == "count" or (fault == "entry" and text[:1].isdigit())):
        return UnclearLayout(message, [Reading("lines start with an id", {"timestamps": True})])
    return BadEntry(message)
