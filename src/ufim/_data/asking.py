"""Turn a doubt about the layout into a question whose every answer works.

Whoever has a doubt raises UnclearLayout with the readings that might settle it. Here each is tried
on the data. One that fails is dropped, and one that leads to a further doubt is carried on with
that doubt's readings.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ufim._data.layout import FILE_FORMATS, Layout, Reading, UnclearLayout, requested

MOST_READINGS = 3
_MOST_TRIALS = 30  # each of which takes a pass over the data
_ADDED_TO = {"ignore", "bins"}  # options that a reading may give again, with more in them
# An error that advises one of these is no reason to drop a reading, which then includes it.
_REMEDIES = {
    'missing="absent"': Reading("an empty cell is no item", {"missing": "absent"}),
    'duplicates="max"': Reading("a repeat keeps its best score", {"duplicates": "max"}),
}


@contextmanager
def asking(
    asked: Layout, attempt: Callable[[Layout], Any], sees_all: bool = True, profile: Any = list
) -> Iterator[None]:
    """Raise a doubt from within again, with the first few readings that work and that differ.

    `attempt` returns the transactions that some options give. Unless it `sees_all` the data, no
    sizes are stated. `profile` returns lines that describe the data.
    """
    try:
        yield
    except UnclearLayout as doubt:
        kept: dict[Any, Reading] = {}
        trials = [attempt] * _MOST_TRIALS
        for (meaning, options), found in _working(doubt.readings, Reading("", {}), asked, trials):
            entries, layout = found.entries, found.layout
            sizes = (entries.n_rows, "transaction"), (len(found.items), "item")
            size = ", ".join(f"{n:,} {noun}" + "s" * (n != 1) for n, noun in sizes)
            numbers = layout.probability, layout.values, layout.existence, layout.counts
            reading = Reading(f"{meaning} ({size})" if sees_all else meaning, options)
            kept.setdefault((size, entries.n_entries, found.items, numbers), reading)
            if len(kept) == MOST_READINGS:
                break
        raise UnclearLayout(doubt.doubt, list(kept.values()), profile()) from None


def _working(
    readings: list[Reading], so_far: Reading, asked: Layout, trials: list[Any]
) -> Iterator[tuple[Reading, Any]]:
    """Yield the readings that work, each with its transactions, until the `trials` are used up.

    The best outcome of each reading comes first, and only then their second best.
    """
    settled = asked.keywords | so_far.options
    if settled.get("format") in FILE_FORMATS:  # which says nothing of the layout
        del settled["format"]

    def outcomes(more: Reading) -> Iterator[tuple[Reading, Any]]:
        new = {name for name, value in more.options.items() if settled.get(name) != value}
        if not new or not trials or new & settled.keys() - _ADDED_TO:
            return
        reading, further = so_far.joined(more), []
        try:
            found = trials.pop()(requested(**asked.keywords | reading.options))
        except (ValueError, TypeError) as error:
            remedies = [remedy for advice, remedy in _REMEDIES.items() if advice in str(error)]
            further = error.readings if isinstance(error, UnclearLayout) else remedies
        else:
            if found.entries.n_entries or not found.entries.n_rows:
                yield reading, found
        yield from _working(further, reading, asked, trials)

    branches = list(map(outcomes, readings))
    for branch in branches:
        for outcome in islice(branch, 1):
            yield outcome
            branches.append(branch)  # for another turn
