"""Turn a doubt about the layout into a question whose every answer works.

Whoever has a doubt raises UnclearLayout with the readings that might settle it. Here each is tried
on the data. One that fails is dropped, and one that leads to a further doubt is carried on with
that doubt's readings.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ufim._data.layout import FILE_FORMATS, Layout, Reading, UnclearLayout, requested
from ufim._data.transactions import Transactions

MOST_READINGS = 3
_MOST_TRIALS = 30  # each of which takes a pass over the data
_ADDED_TO = ("ignore", "bins")  # options that a reading may give again, with more in them
# An error that advises one of these is no reason to drop a reading, which then includes it.
_REMEDIES = {
    'missing="absent"': Reading("an empty cell is no item", {"missing": "absent"}),
    'duplicates="max"': Reading("a repeat keeps its best score", {"duplicates": "max"}),
}

Attempt = Callable[[Layout], Transactions]
Outcomes = Iterator[tuple[Reading, Transactions]]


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
    outcomes = _Trials(asked, attempt).of(doubt.readings, Reading("", {}))
    for (meaning, options), result in outcomes:
        n_rows, layout = result.entries.n_rows, result.layout or Layout()
        if sees_all:
            counts = (n_rows, "transaction"), (len(result.items), "item")
            meaning += f" ({', '.join(f'{n:,} {noun}' + 's' * (n != 1) for n, noun in counts)})"
        numbers = layout.probability, layout.values, layout.existence, layout.counts
        outcome = n_rows, result.entries.n_entries, result.items, numbers
        found.setdefault(outcome, Reading(meaning, options))
        if len(found) == MOST_READINGS:
            break
    return list(found.values())


class _Trials:
    """Tries readings, until it has made as many trials as a question may cost."""

    def __init__(self, asked: Layout, attempt: Attempt) -> None:
        self._given, self._attempt, self._n_left = asked.keywords, attempt, _MOST_TRIALS

    def of(self, readings: list[Reading], so_far: Reading) -> Outcomes:
        """Yield the best outcome of each reading first, and only then their second best."""
        branches = [self._outcomes(so_far, reading) for reading in readings]
        for branch in branches:
            for outcome in islice(branch, 1):
                yield outcome
                branches.append(branch)  # for another turn

    def _outcomes(self, so_far: Reading, more: Reading) -> Outcomes:
        """Yield the reading with its result if it works, or else what its own doubt leads to."""
        settled, reading = self._given | so_far.options, so_far.joined(more)
        new = {name for name, value in more.options.items() if settled.get(name) != value}
        if settled.get("format") in FILE_FORMATS:  # which says nothing of the layout
            del settled["format"]
        if not new or not self._n_left or new & settled.keys() - set(_ADDED_TO):
            return
        self._n_left -= 1
        try:
            result = self._attempt(requested(**self._given | reading.options))
        except UnclearLayout as further:
            readings = further.readings
        except (ValueError, TypeError) as error:
            readings = [remedy for advice, remedy in _REMEDIES.items() if advice in str(error)]
        else:
            if result.entries.n_entries or not result.entries.n_rows:
                yield reading, result
            return
        yield from self.of(readings, reading)
