"""Supports for the caller's own itemsets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends.local import Local
from ufim._base.checks import check_choice, check_tau
from ufim._base.ragged import Codes
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, as_database
from ufim._results.itemsets import Itemsets, labels_of
from ufim._search.levels import FREQUENTNESS, MEAN, SUPPORT, VARIANCE
from ufim._search.query import make_criterion, resolve_min_count
from ufim._stats.criterion import MEASURES


def evaluate(
    data: Any,
    itemsets: Iterable[Iterable[Hashable]] | Itemsets,
    min_support: float | None = None,
    *,
    min_count: float | None = None,
    tau: float = 0.9,
    measure: str = "probabilistic",
    n_jobs: int | None = -1,
) -> Itemsets:
    """Compute the columns of `mine` for the given itemsets, frequent or not.

    Parameters
    ----------
    data : Database, or anything that Database takes
    itemsets : iterable of iterables of items, 2-D array of items, or Itemsets
    min_support, min_count : optional
        The threshold that `frequentness` refers to. Without one, that column is left out.
    tau, measure, n_jobs
        As for `mine`.

    Returns
    -------
    Itemsets
        One row for each itemset, in the order given.
    """
    check_choice("measure", measure, MEASURES)
    database, tau = as_database(data), check_tau(tau)
    has_threshold = min_support is not None or min_count is not None
    if has_threshold:
        min_count = resolve_min_count(
            database.expected_n_transactions, min_support, min_count, measure
        )
    criterion = make_criterion(len(database), measure, min_count or 1, tau)
    offsets, codes = _encode(database, itemsets)

    lengths = np.diff(offsets)
    stats = np.empty((len(lengths), 4))
    with Threads(thread_count(n_jobs)) as threads:
        evaluator = Local(database, threads).evaluator(codes[np.newaxis])
        for length in np.flatnonzero(np.bincount(lengths)):
            chosen = np.flatnonzero(lengths == length)
            rows = codes[offsets[chosen, np.newaxis] + np.arange(length)]
            stats[chosen] = evaluator.judge(rows, criterion, infrequent_too=True)

    columns = {"expected_support": stats[:, MEAN].copy(), "variance": stats[:, VARIANCE].copy()}
    if measure != "expected":
        columns["probabilistic_support"] = stats[:, SUPPORT].astype(np.int64)
        if has_threshold:
            columns["frequentness"] = stats[:, FREQUENTNESS].copy()
    parameters = {
        "min_support": min_support,
        "min_count": min_count,
        "tau": tau,
        "measure": measure,
    }
    return Itemsets(database, offsets, codes, columns, parameters)


def _encode(database: Database, itemsets: Any) -> tuple[NDArray[np.int64], Codes]:
    """Offsets and ascending codes, with an itemset's repeated items taken once."""
    if isinstance(itemsets, Itemsets):
        lengths = np.diff(itemsets.offsets)
        used, places = np.unique(itemsets.codes, return_inverse=True)
        codes = database.codes([itemsets.source.items[code] for code in used.tolist()])[places]
    elif isinstance(itemsets, np.ndarray) and itemsets.ndim == 2 and itemsets.dtype.kind in "iuU":
        lengths = np.full(len(itemsets), itemsets.shape[1])
        used, places = np.unique(itemsets.ravel(), return_inverse=True)
        codes = database.codes(used.tolist())[places]
    elif isinstance(itemsets, str | bytes) or not isinstance(itemsets, Iterable):
        raise TypeError(f"itemsets must be a list of itemsets, such as [[{itemsets!r}]]")
    else:
        listed = [labels_of(itemset) for itemset in itemsets]
        lengths = np.fromiter(map(len, listed), np.int64, len(listed))
        codes = database.codes(list(chain.from_iterable(listed)))
    if not lengths.all():
        raise ValueError(f"itemset {lengths.argmin()} is empty; give it at least one item")
    keys = np.sort(np.repeat(np.arange(len(lengths)), lengths) << 32 | codes)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.searchsorted(keys, np.arange(len(lengths) + 1) << 32), keys.astype(np.int32)
