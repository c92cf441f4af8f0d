"""What the findings ask of the rows themselves, in memory or on partitions.

A `RowSums` knows each transaction's stratum, cluster and outcome. It takes those to each part of
the data, runs a reducer from _data/split_sums.pyx there, and merges the parts' answers.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.variables import Strata
from ufim._backends.backend import Backend
from ufim._base.ragged import Codes, Floats, renumber
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.vectors import ItemColumns, Reducer, columns_of, prefix_steps


class Part:
    """Some transactions, with what a `SplitReducer` reads of each.

    `strata` and `clusters` go on past the transactions, with those of each cell.
    """

    def __init__(self, database: Database, variables: Any) -> None:
        self.database, self.outcome = database, variables.get("outcome")
        n, existence = len(database), database.existence
        self.existence = np.ones(n) if existence is None else existence
        strata, clusters = variables["stratum"], variables["cluster"]
        n_clusters = int(clusters.max(initial=0)) + 1
        keys = strata * np.int64(n_clusters) + clusters
        n_keys = int(keys.max(initial=0)) + 1
        used, cells = (
            renumber(keys, n_keys) if n_keys <= n else np.unique(keys, return_inverse=True)
        )
        self.cells = cells.astype(np.int32)
        self.cell_sizes = np.bincount(cells, self.existence, len(used)).astype(np.float64)
        self.strata = np.concatenate([strata, used // n_clusters], dtype=np.int32)
        self.clusters = np.concatenate([clusters, used % n_clusters], dtype=np.int32)

    @cached_property
    def columns(self) -> ItemColumns:
        """The items' probabilities, without the weights."""
        codes = np.arange(self.database.n_items, dtype=np.int32)
        return columns_of(self.database._transactions.entries, codes, len(codes))


class RowSums:
    """The transactions of one call, with their strata, and perhaps clusters and an outcome."""

    def __init__(self, backend: Backend, strata: Strata | None) -> None:
        self.backend, self.n_rows = backend, backend.source.n_transactions
        self.n_strata, self.n_clusters = 1, 1
        self._all_items = np.arange(len(backend.source.items), dtype=np.int32)
        nothing = np.zeros(self.n_rows, np.int32)
        self.variables: dict[str, np.ndarray] = {"stratum": nothing, "cluster": nothing}
        self._part: Part | None = None  # all the data, once it is known to be in memory
        self._shared: dict[str, Any] = {}  # with the copies that `given` makes
        if strata is not None:
            self.variables["stratum"], self.n_strata = strata.codes, strata.n_strata

    def given(self, **variables: np.ndarray) -> RowSums:
        """Return the same rows, each with a `cluster` or an `outcome`."""
        other = copy.copy(self)
        other.variables, other._part = self.variables | variables, None
        if "cluster" in variables:
            other.n_clusters = int(variables["cluster"].max(initial=0)) + 1
        return other

    @property
    def is_certain(self) -> bool:
        """Whether every probability of an item is 0 or 1."""
        return bool(self._once(_count_soft_parts) == 0)

    @property
    def density(self) -> float:
        """The share of the matrix that is not 0."""
        return float(self._once(_count_entries)) / max(self.n_rows * len(self._all_items), 1)

    def by_row(self, job: Callable[[Database], Floats]) -> Floats:
        """Return what a job gives for each transaction, when it is run on each part."""
        gather = partial(_by_row, job)
        found = self.backend.sum_over_parts(gather, self._all_items, np.arange(self.n_rows))
        positions, values = found.value
        result = np.zeros(self.n_rows)
        result[positions.astype(np.intp)] = values
        return result

    def reduce(
        self,
        kind: Callable[..., Reducer],
        paths: Codes,
        shape: tuple[int, int],
        given: Floats | None = None,
        *,
        is_conditional: bool = False,
        takes_maxima: bool = False,
    ) -> Floats:
        """Run a reducer, and return its answers, each of this shape.

        ``paths[i]`` has the itemsets of split i, as rows of codes that may end in -1s.
        """
        if given is None:
            given = np.zeros((len(paths), 1, 1))
        job = partial(_reduce, kind, shape, given, is_conditional, takes_maxima)
        if self.backend.is_in_memory:
            part = self.in_memory()  # whose columns are laid out once for all the copies
            part.columns = self._shared["columns"] = self._shared.get("columns") or part.columns
            return job(paths, part, self.backend.threads)
        used, positions = renumber(np.where(paths < 0, paths.max(), paths), len(self._all_items))
        job = partial(job, np.where(paths < 0, -1, positions).astype(np.int32))
        on_part = partial(_on_part, job, np.maximum if takes_maxima else np.add)
        vector = np.empty(self.n_rows, [(name, v.dtype) for name, v in self.variables.items()])
        for name, values in self.variables.items():
            vector[name] = values
        answer: Floats = self.backend.sum_over_parts(on_part, used.astype(np.int32), vector).value
        return answer

    def _once(self, job: Callable[[Database, np.ndarray], int]) -> Any:
        """Add up a count over the parts, the first time that it is asked for."""
        if job.__name__ not in self._shared:
            nothing = np.zeros(self.n_rows, bool)
            self._shared[job.__name__] = self.backend.sum_over_parts(job, self._all_items, nothing)
        return self._shared[job.__name__]

    def in_memory(self) -> Part:
        """Return the one part."""
        if self._part is None:
            positions = np.arange(self.n_rows)
            database, order = self.backend.sum_over_parts(
                lambda *both: both, self._all_items, positions
            )
            variables = {name: values[order] for name, values in self.variables.items()}
            self._part = Part(database, variables)
        return self._part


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
    given: Floats,
    is_conditional: bool,
    takes_maxima: bool,
    paths: Codes,
    part: Part,
    threads: Threads,
) -> Floats:
    """Run a reducer on one part, with the splits shared among the threads."""
    columns, (n_splits, n_turns, width) = part.columns, paths.shape

    def walk(chosen: np.ndarray) -> Floats:
        out = np.full((len(chosen), *shape), -np.inf if takes_maxima else 0.0)
        itemsets = paths[chosen].reshape(-1, width)
        steps = prefix_steps(itemsets, np.arange(len(itemsets), dtype=np.int64))
        columns.walk(steps, kind(part, n_turns, is_conditional, given[chosen], out), threads.flags)
        return out

    most_chunks = n_splits * len(part.cells) / tuning.PRODUCTS_WORTH_A_THREAD
    return threads.map_rows(walk, np.arange(n_splits), min(most_chunks, threads.count))


def _on_part(job: Any, merge: Any, database: Database, vector: Any) -> _Merged:
    """Run a job on one partition, whose variables came as the fields of one vector."""
    variables = {name: vector[name].copy() for name in vector.dtype.names}
    return _Merged(job(Part(database, variables), Threads(1)), merge)


def _by_row(job: Callable[[Database], Floats], database: Database, positions: Any) -> _Merged:
    return _Merged(np.stack([positions, job(database)]), _side_by_side)


def _side_by_side(first: Floats, second: Floats) -> Floats:
    return np.hstack([first, second])


def _count_soft_parts(database: Database, _: np.ndarray) -> int:
    return any((values < 1).any() for values in database._transactions.entries.values())


def _count_entries(database: Database, _: np.ndarray) -> int:
    return database._transactions.entries.n_entries
