"""Compute the columns of `mine` for the caller's own itemsets.

given_itemsets.py turns them into codes, and _search/evaluator.py judges them, a run at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis.given_itemsets import encode, runs_of_sets
from ufim._backends.local import Local
from ufim._base.checks import check_choice, check_tau
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, as_database
from ufim._results.itemsets import Itemsets
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints
from ufim._search.levels import FREQUENTNESS, MEAN, SUPPORT, VARIANCE
from ufim._search.query import make_criterion, resolve_min_count
from ufim._stats.criterion import Criterion
from ufim._stats.measures import MEASURES


def evaluate(
    data: Any,
    itemsets: Any,
    min_support: float | None = None,
    *,
    min_count: float | None = None,
    tau: float = 0.9,
    measure: str = "probabilistic",
    unknown: str = "error",
    n_jobs: int | None = -1,
) -> Itemsets:
    """Compute the columns of `mine` for the given itemsets, frequent or not.

    Parameters
    ----------
    data : Database, or anything that Database takes
    itemsets : iterable of iterables of items, 2-D array of items, or Itemsets
        A result that was written and read back will do too: its table, or its column of sets.
    min_support, min_count : optional
        The threshold that `frequentness` refers to. Without one, that column is left out.
    unknown : {"error", "absent"}
        What to make of an item that the data does not have, as when the itemsets were found in
        other data. "absent" gives its itemsets the support 0, and adds it to ``source.items``.
    tau, measure, n_jobs
        As for `mine`.

    Returns
    -------
    Itemsets
        One row for each itemset, in the order given. One with two items of an exclusive group
        has the support 0.

    Raises
    ------
    ValueError
        If an itemset is empty, or holds an item with its own ancestor; or if a list has no item
        at all that the data has.
    """
    check_choice("measure", measure, tuple(MEASURES))
    check_choice("unknown", unknown, ("error", "absent"))
    tau, n_threads = check_tau(tau), thread_count(n_jobs)
    database = as_database(data, n_threads)
    has_threshold = min_support is not None or min_count is not None
    if has_threshold:
        min_count = resolve_min_count(
            database.expected_n_transactions, min_support, min_count, measure
        )
    criterion = make_criterion(len(database), measure, min_count or 1, tau)

    sets = encode(itemsets, database, allows_unknown=unknown == "absent")
    if len(sets.items) > database.n_items:
        database = Database._of(database._transactions.with_items(sets.items))

    fields = {"expected_support": MEAN, "variance": VARIANCE}
    if MEASURES[measure].is_count:
        fields["probabilistic_support"] = SUPPORT
        if has_threshold:
            fields["frequentness"] = FREQUENTNESS
    columns = {
        name: np.zeros(len(sets), np.int64 if field == SUPPORT else np.float64)
        for name, field in fields.items()
    }
    with Threads(n_threads) as threads:
        for positions, stats in _judged(Local(database, threads), sets, criterion):
            for name, field in fields.items():
                columns[name][positions] = stats[:, field]
    parameters = {
        "min_support": min_support,
        "min_count": min_count,
        "tau": tau,
        "measure": measure,
    }
    return Itemsets(database, sets.offsets, sets.codes, columns, parameters)


def _judged(
    local: Local, sets: Sets, criterion: Criterion
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """Yield the positions and the stats of the itemsets, but for those that hold rival items."""
    relations, items = local.source._relations, local.source.items
    constraints = Constraints(relations, len(items))
    evaluator = local.evaluator(sets.codes[np.newaxis])
    for start, run in runs_of_sets(sets):
        for positions, rows in run.by_length():
            allowed = constraints.allow(rows)
            if not allowed.all():
                relations.refuse_lineages(rows[~allowed], items)
                positions, rows = positions[allowed], rows[allowed]
            if len(rows):
                yield start + positions, evaluator.judge(rows, criterion, infrequent_too=True)
