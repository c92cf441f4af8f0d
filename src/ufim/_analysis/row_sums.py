"""What the findings ask of the rows themselves, in memory or on partitions.

A `RowSums` knows each transaction's *cell*: its pair of a stratum and a cluster. It sorts each part
of the data by cell, runs a reducer from _data/split_sums.pyx there, and merges the parts' answers.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.variables import Strata
from ufim._backends.backend import Backend
from ufim._base.ragged import Codes, Floats, renumber
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.vectors import BitColumns, ItemColumns, Reducer, columns_of, prefix_steps

_PADDING = 8  # zeros after a value for each row, since the kernels read whole vectors


class Ranges(NamedTuple):
    """Groups of consecutive rows."""

    of_row: Codes
    ends: Codes
    sizes: Floats  # their expected numbers of transactions


class Part:
    """Some transactions, sorted by cell and then by their `positions` in the whole data.

    Row i here is the database's row ``order[i]``. Those in a cell past the last are left out.
    """

    def __init__(
        self, database: Database, cells: np.ndarray, positions: np.ndarray, stratum_of_cell: Codes
    ) -> None:
        self.database, self.stratum_of_cell = database, stratum_of_cell
        n_kept = np.count_nonzero(cells < len(stratum_of_cell))
        self.order = np.lexsort([positions, cells])[:n_kept]
        self.existence = self.sorted(existence_of(database))
        self.is_whole = not (self.existence * (1 - self.existence)).any()  # so each is 0 or 1
        self.cells = self._ranges(cells[self.order].astype(np.int32), len(stratum_of_cell))
        self.strata = self._ranges(stratum_of_cell.take(self.cells.of_row), stratum_of_cell[-1] + 1)

    def sorted(self, values: Floats) -> Floats:
        """Return values of the database's rows in this order, and padded."""
        return np.append(values[self.order], np.zeros(_PADDING))

    def _ranges(self, groups: Codes, n_groups: int) -> Ranges:
        ends = groups.searchsorted(np.arange(n_groups, dtype=np.int32), "right").astype(np.int32)
        sizes = np.bincount(groups, self.existence[: len(groups)], n_groups)
        return Ranges(groups, ends, sizes.astype(np.float64))

    @cached_property
    def columns(self) -> ItemColumns:
        """The items' probabilities. Certain ones are bits, unless most words would be empty."""
        entries, n_items = self.database._transactions.entries, self.database.n_items
        most_rows = 64 if self.is_whole else tuning.ROWS_PER_WEIGHTED_BIT  # for each entry
        is_certain = not _is_soft(self.database)
        if is_certain and n_items * entries.n_rows <= most_rows * entries.n_entries:
            return BitColumns(entries.sparse(), n_items, self.order)
        is_in_order = np.array_equal(self.order, np.arange(entries.n_rows))
        codes = np.arange(n_items, dtype=np.int32)
        return columns_of(entries, codes, n_items, None if is_in_order else self.order)


@dataclass
class RowSums:
    """The transactions of one call. `dataclasses.replace` groups the same ones in another way."""

    backend: Backend
    strata: Strata
    clusters: Strata
    is_kept: np.ndarray | bool = True  # the other rows have the weight 0
    _shared: dict[Any, Any] = field(default_factory=dict)  # among the ways to group them

    def __post_init__(self) -> None:
        self.n_rows = self.backend.source.n_transactions
        self.all_items = np.arange(len(self.backend.source.items), dtype=np.int32)

    @classmethod
    def of(cls, backend: Backend, strata: Strata | None) -> RowSums:
        """Return a backend's transactions, without clusters."""
        whole = Strata(np.zeros(backend.source.n_transactions, np.int32), 1)
        return cls(backend, strata or whole, whole)

    @cached_property
    def cells(self) -> tuple[Strata, Codes, Codes]:
        """The cells, in the order of their strata, and each one's stratum and cluster."""
        width, n_strata = self.clusters.n_groups, self.strata.n_groups
        # Each stratum has a cell, even if it has no row.
        of_rows = self.strata.codes * np.int64(width) + self.clusters.codes
        keys = np.concatenate([of_rows, np.arange(n_strata) * width])
        if n_strata * width <= len(keys):
            used, codes = renumber(keys, n_strata * width)
        else:
            used, codes = np.unique(keys, return_inverse=True)
        strata, clusters = np.divmod(used, width)
        return Strata(codes[: self.n_rows], len(used)), strata.astype(np.int32), clusters

    @property
    def is_certain(self) -> bool:
        """Whether every probability of an item is 0 or 1."""
        return not self._once(_is_soft)

    @property
    def density(self) -> float:
        """The share of the matrix that is not 0."""
        return float(self._once(_count_entries)) / max(self.n_rows * len(self.all_items), 1)

    def by_row(self, job: Callable[[Database], Floats]) -> Floats:
        """Return what a job gives for each transaction, when it is run on each part."""
        gather, result = partial(_by_row, job), np.zeros(self.n_rows)
        found = self.backend.sum_over_parts(gather, self.all_items, np.arange(self.n_rows))
        for positions, values in found.value:
            result[positions] = values
        return result

    def reduce(
        self,
        kind: Callable[..., Reducer],
        paths: Codes,
        shape: tuple[int, int],
        given: Floats | None = None,
        outcome: Floats | None = None,
        merge: np.ufunc = np.add,
    ) -> Floats:
        """Run a reducer, and return its answers, each of this shape.

        ``paths[i]`` has the itemsets of answer i, as rows of codes that may end in -1s. A
        `SplitReducer` also takes `given`, and any outcome.
        """
        job = partial(_reduce, kind, shape, given, -np.inf if merge is np.maximum else 0.0)
        if self.backend.is_in_memory:
            part, positions = self.in_memory
            outcome = None if outcome is None else outcome[positions]
            return job(paths, part, outcome, self.backend.threads)
        used, places = renumber(np.where(paths < 0, paths.max(), paths), len(self.all_items))
        job = partial(job, np.where(paths < 0, -1, places).astype(np.int32))
        fields = [self._kept_cells, np.arange(self.n_rows), *([] if outcome is None else [outcome])]
        on_part, vector = partial(_on_part, job, merge, self.cells[1]), np.rec.fromarrays(fields)
        answer: Floats = self.backend.sum_over_parts(on_part, used.astype(np.int32), vector).value
        return answer

    @cached_property
    def in_memory(self) -> tuple[Part, np.ndarray]:
        """The one part, and the position of each row of its database."""
        database, positions = self.backend.sum_over_parts(
            lambda *both: both, self.all_items, np.arange(self.n_rows)
        )
        part = Part(database, self._kept_cells[positions], positions, self.cells[1])
        last, self._shared["part"] = self._shared.get("part"), part
        if last is not None and np.array_equal(last.order, part.order):
            part.columns = last.columns
        return part, positions

    @cached_property
    def _kept_cells(self) -> np.ndarray:
        """Each row's cell, or one past the last. Short integers are the quicker to sort."""
        codes, n_cells, _ = self.cells[0]
        return np.where(self.is_kept, codes, n_cells).astype(np.min_scalar_type(n_cells))

    def _once(self, job: Callable[[Database, np.ndarray], int]) -> Any:
        """Add up a count over the parts, the first time that it is asked for."""
        if job not in self._shared:
            self._shared[job] = self.backend.sum_over_parts(job, self.all_items, self.strata.codes)
        return self._shared[job]


@dataclass
class _Merged:
    """A part's answer, for which adding another's means calling `merge`."""

    value: Any
    merge: Callable[[Any, Any], Any]

    def __add__(self, other: _Merged) -> _Merged:
        return _Merged(self.merge(self.value, other.value), self.merge)


def _reduce(
    kind: Callable[..., Reducer],
    shape: tuple[int, int],
    given: Floats | None,
    initial: float,
    paths: Codes,
    part: Part,
    outcome: Floats | None,
    threads: Threads,
) -> Floats:
    """Run a reducer on one part, with the answers shared among the threads."""
    columns, (n_answers, n_turns, width) = part.columns, paths.shape
    outcome = None if outcome is None else part.sorted(outcome)

    def walk(chosen: np.ndarray) -> Floats:
        out, itemsets = np.full((len(chosen), *shape), initial), paths[chosen].reshape(-1, width)
        steps = prefix_steps(itemsets, np.arange(len(itemsets), dtype=np.int64))
        settings = () if given is None else (n_turns, given[chosen], outcome)
        columns.walk(steps, kind(part, out, *settings), threads.flags)
        return out

    most_chunks = n_answers * len(part.order) / tuning.PRODUCTS_WORTH_A_THREAD
    return threads.map_rows(walk, np.arange(n_answers), min(most_chunks, threads.count))


def _on_part(job: Any, merge: Any, stratum_of_cell: Codes, part: Database, vector: Any) -> _Merged:
    """Run a job on one partition, whose variables came as the fields of one vector."""
    cells, positions, *outcome = (vector[name] for name in vector.dtype.names)
    in_order = Part(part, cells, positions, stratum_of_cell)
    return _Merged(job(in_order, outcome[0] if outcome else None, Threads(1)), merge)


def existence_of(database: Database) -> Floats:
    return np.ones(len(database)) if database.existence is None else database.existence


def _by_row(job: Callable[[Database], Floats], database: Database, positions: Any) -> _Merged:
    return _Merged([(positions, job(database))], list.__add__)


def _is_soft(database: Database, _: object = None) -> int:
    return any((values < 1).any() for values in database._transactions.entries.values())


def _count_entries(database: Database, _: object) -> int:
    return database._transactions.entries.n_entries
