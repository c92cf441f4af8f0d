"""Turn a doubt about the layout into a question whose every answer works.

Whoever has a doubt raises UnclearLayout with the readings that might settle it. Here each is tried
on the data. One that fails is dropped, and one that leads to a further doubt is carried on with
that doubt's readings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ufim._data.layout import FILE_FORMATS, Layout, Reading, UnclearLayout, requested
from ufim._data.transactions import Transactions

MOST_READINGS = 3
_MOST_TRIALS = 30  # each of which takes a pass over the data
_ADDED_TO = ("ignore", "bins")  # options that a reading may give again, with more in them
# An error that advises one of these is no reason to drop a reading, which then includes it.
_REMEDIES = {
    "missing": "an empty cell is no item",
    "duplicates": "a repeat keeps its best score",
}
_ADVICE = re.compile(r'(missing)="(absent)"|(duplicates)="(max)"')

Attempt = Callable[[Layout], Transactions]


@contextmanager
def asking(
    asked: Layout, attempt: Attempt, sees_all: bool = True, profile: Callable[[], list[str]] = list
) -> Iterator[None]:
    """Raise a doubt from within again, with only those of its readings that work.

    `attempt` reads the data with some options. Unless it `sees_all` the data, no sizes are given.
    """
    try:
        yield
    except UnclearLayout as doubt:
        readings = _working(doubt, asked, attempt, sees_all)
        raise UnclearLayout(doubt.doubt, readings, profile()) from None


def _working(
    doubt: UnclearLayout, asked: Layout, attempt: Attempt, sees_all: bool
) -> list[Reading]:
    """Return the first few readings that work and that give different databases."""
    found: dict[Any, Reading] = {}
    for (meaning, options), result in _Trials(asked, attempt).of(doubt.readings, Reading("", {})):
        entries = result.entries
        if sees_all:
            meaning += f" ({_sizes(entries.n_rows, len(result.items))})"
        layout = result.layout or Layout()
        numbers = layout.probability, layout.values, layout.existence, layout.counts
        outcome = entries.n_rows, entries.n_entries, result.items, numbers
        found.setdefault(outcome, Reading(meaning, options))
        if len(found) == MOST_READINGS:
            break
    return list(found.values())


def _sizes(n_transactions: int, n_items: int) -> str:
    """Return a database's size in words, such as "1 transaction, 3 items"."""
    counts = (n_transactions, "transaction"), (n_items, "item")
    return ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts)


class _Trials:
    """Tries readings, until it has made as many trials as a question may cost."""

    def __init__(self, asked: Layout, attempt: Attempt) -> None:
        self._given, self._attempt, self._n_left = asked.keywords, attempt, _MOST_TRIALS

    def of(
        self, readings: list[Reading], so_far: Reading
    ) -> Iterator[tuple[Reading, Transactions]]:
        """Yield the best outcome of each reading first, and only then their second best."""
        branches = [self._outcomes(so_far, reading) for reading in readings]
        while branches:
            for branch in branches.copy():
                outcome = next(branch, None)
                if outcome is None:
                    branches.remove(branch)
                else:
                    yield outcome

    def _outcomes(self, so_far: Reading, more: Reading) -> Iterator[tuple[Reading, Transactions]]:
        settled = self._given | so_far.options
        new = {name: value for name, value in more.options.items() if settled.get(name) != value}
        if settled.get("format") in FILE_FORMATS:  # which says nothing of the layout
            del settled["format"]
        if not new or not self._n_left or new.keys() & settled.keys() - set(_ADDED_TO):
            return
        self._n_left -= 1
        meaning = ", and ".join(filter(None, (so_far.meaning, more.meaning)))
        reading = Reading(meaning, so_far.options | new)
        try:
            result = self._attempt(requested(**self._given | reading.options))
        except UnclearLayout as further:
            readings = further.readings
        except (ValueError, TypeError) as error:
            advised = (filter(None, advice) for advice in _ADVICE.findall(str(error)))
            readings = [Reading(_REMEDIES[name], {name: value}) for name, value in advised]
        else:
            if result.entries.n_entries or not result.entries.n_rows:
                yield reading, result
            return
        yield from self.of(readings, reading)
