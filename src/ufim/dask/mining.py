"""The miners for partitioned data."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ufim._analysis import answers
from ufim._analysis.mining import Call
from ufim._backends.local import Backend
from ufim._base.checks import check_whole
from ufim._base.progress import Callback, reporting
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._results.itemsets import Itemsets
from ufim._search.query import Query, make_query
from ufim.dask.partitions import Partitions

_OF_THE_DATA = set(inspect.signature(Partitions).parameters) - {"data", "n_jobs"}


class _Call(Call):
    """A miner's arguments, checked as far as they can be before the data is read."""

    def _prepare(self, data: Any, min_support: float | None, options: dict[str, Any]) -> None:
        if self._algorithm == "depth-first" or self._executor is not None:
            name = "algorithm='depth-first'" if self._executor is None else "executor="
            raise ValueError(
                f"{name} needs all the transactions on every worker, so it is for ufim.mine; "
                "partitions are searched level by level, on Dask's client"
            )
        if options.get("method") == "dp":
            raise ValueError(
                "method='dp' takes the transactions one after another, which partitions cannot; "
                "the default gives the same answer"
            )
        self._reading = {name: options.pop(name) for name in _OF_THE_DATA & options.keys()}
        if isinstance(data, Partitions) and self._reading:
            raise ValueError(f"give {min(self._reading)}= to Partitions, which reads the data")
        self._data = data
        self._options: dict[str, Any] = options | {"min_support": min_support}
        without_items: dict[str, Any] = self._options | {"include": (), "exclude": ()}
        make_query(Database([]), **without_items)

    @contextmanager
    def running(
        self, holds_answer: bool = False
    ) -> Iterator[tuple[Backend, Query, answers.Parameters, Callback | None]]:
        with reporting(self._progress) as report, Threads(self._n_threads) as threads:
            data = self._data
            if not isinstance(data, Partitions):
                data = Partitions(data, n_jobs=self._n_threads, **self._reading)
            try:
                yield data._backend(threads), *make_query(data, **self._options), report
            finally:
                if data is not self._data:
                    data._held = None  # a result must not pin a shuffled copy of the data


def mine(data: Any, min_support: float | None = None, **options: Any) -> Itemsets:
    """Find the itemsets that `ufim.mine` would, with no process ever holding all the rows.

    Parameters
    ----------
    data : Dask dataframe, Dask array, path or Partitions
        A wide or long dataframe, an array, or a Parquet file or a folder of them.
    min_support : float, optional
        The least support as a fraction of the transactions, in (0, 1].
    **options
        Those of `ufim.mine`, except `executor`, ``algorithm="depth-first"`` and ``method="dp"``;
        and those of `Partitions`, such as `client` and the names of a long table's columns.

    Returns
    -------
    Itemsets
        Its ``source`` is a `Partitions`, which `ufim.association_rules` may read again.
    """
    with _Call(data, min_support, **options).running() as arguments:
        return answers.all_itemsets(*arguments)


def count(data: Any, min_support: float | None = None, **options: Any) -> int:
    """Count the itemsets that `mine` would return with these options."""
    with _Call(data, min_support, **options).running() as arguments:
        return answers.count_itemsets(*arguments)


def stream(
    data: Any, min_support: float | None = None, *, batch_size: int = 100_000, **options: Any
) -> Iterator[Itemsets]:
    """Yield the itemsets that `mine` would return, level by level, at most `batch_size` at once."""
    size = check_whole("batch_size", batch_size)
    return _Call(data, min_support, **options).batches(size)
