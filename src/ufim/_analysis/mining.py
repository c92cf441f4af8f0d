"""The miners: from a caller's arguments to `Itemsets`, a stream of them, or their number.

`Call` checks the arguments and opens the data, _backends/plan.py picks the search, and the
functions at the end of this module collect what it finds. Top-k's search is in top_k.py.
"""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

from ufim._analysis.call import Call, Run
from ufim._analysis.forecast import within_budget
from ufim._analysis.nearest import explained
from ufim._analysis.ranking import ranking
from ufim._analysis.top_k import best_itemsets
from ufim._backends import plan
from ufim._base.checks import check_whole
from ufim._base.progress import Callback
from ufim._results.itemsets import Itemsets
from ufim._search.flattening import flatten
from ufim._search.levels import Level, with_progress
from ufim._search.options import (
    Algorithm,
    CommonOptions,
    MeasureName,
    Method,
    Options,
    OptionsWithTarget,
    TargetName,
    shows_options,
)

if TYPE_CHECKING:
    from concurrent.futures import Executor


def mine(
    data: Any,
    min_support: float | None = None,
    *,
    min_count: float | None = None,
    top_k: int | None = None,
    tau: float = 0.9,
    target: TargetName = "frequent",
    measure: MeasureName = "probabilistic",
    min_len: int = 1,
    max_len: int | None = None,
    include: Iterable[Hashable] = (),
    exclude: Iterable[Hashable] = (),
    algorithm: Algorithm = "auto",
    method: Method = "auto",
    n_jobs: int | None = -1,
    executor: Executor | None = None,
    progress: bool | Callback | None = None,
    max_itemsets: int | None = 50_000_000,
) -> Itemsets:
    """Find the frequent, closed or maximal itemsets of an uncertain database.

    Give exactly one of `min_support`, `min_count` and `top_k`.

    Parameters
    ----------
    data : Database, or anything that Database takes
    min_support : float, optional
        The least support as a fraction of the transactions, in (0, 1].
    min_count : int, optional
        The least support as a number of transactions; fractional only for expected support.
    top_k : int, optional
        Return the k itemsets with the highest support. Ties go to the shorter itemset, then to
        the one whose items come first in ``data.items``.
    tau : float, default 0.9
        The probability, in (0, 1], with which an itemset must reach the least support.
    target : {"frequent", "closed", "maximal"}
        A closed itemset has no superset with the same support; a maximal one no frequent superset.
    measure : {"probabilistic", "expected", "normal", "poisson"}
        The exact distribution of the support, its mean alone, or one of two approximations.
    min_len, max_len : int, optional
        Limits on the number of items. They do not change what is closed or maximal.
    include : iterable of items
        Keep only itemsets with all of these. It does not change what is closed or maximal.
    exclude : iterable of items
        Mine as if these were not in the database.
    algorithm : {"auto", "depth-first", "apriori"}
        "apriori" is the papers' level-wise search. The answer is the same.
    method : {"auto", "dp"}
        "dp" judges candidates by the papers' recurrence alone. The answer is the same.
    n_jobs : int, default -1
        Threads; -1 is one for each CPU that the process may use, within a container's quota.
    executor : concurrent.futures.Executor, optional
        Spread the search over a process pool, or a cluster (Dask's ``client.get_executor()``).
        Each task uses one thread.
    progress : bool or callable, optional
        True shows a bar on a terminal or in a notebook; a callable is given a `Progress`.
    max_itemsets : int or None, default 50,000,000
        Raise `TooManyItemsetsError` rather than hold more.

    Returns
    -------
    Itemsets
        By length, then by the items' order in ``data.items``; under `top_k`, best first.
    """
    return all_itemsets(checked_call(**locals()))


@shows_options(CommonOptions)
def pfim(data: Any, min_support: float | None = None, **options: Unpack[CommonOptions]) -> Itemsets:
    """Find the probabilistic frequent itemsets (Bernecker et al. 2009). See `mine`."""
    return mine(data, min_support, target="frequent", measure="probabilistic", **options)


@shows_options(CommonOptions)
def pfcim(
    data: Any, min_support: float | None = None, **options: Unpack[CommonOptions]
) -> Itemsets:
    """Find the probabilistic frequent closed itemsets (Tang & Peterson 2011). See `mine`."""
    return mine(data, min_support, target="closed", measure="probabilistic", **options)


@shows_options(OptionsWithTarget)
def apriori_approx(
    data: Any, min_support: float | None = None, **options: Unpack[OptionsWithTarget]
) -> Itemsets:
    """Find frequent itemsets by the normal approximation (Calders et al. 2010). See `mine`."""
    return mine(data, min_support, measure="normal", **options)


@shows_options(Options)
def count(data: Any, min_support: float | None = None, **options: Unpack[Options]) -> int:
    """Count the itemsets that `mine` would return with these options, without storing them."""
    return count_itemsets(checked_call(data, min_support, **options))


@shows_options(Options)
def stream(
    data: Any,
    min_support: float | None = None,
    *,
    batch_size: int = 100_000,
    **options: Unpack[Options],
) -> Iterator[Itemsets]:
    """Yield the itemsets that `mine` would return, at most `batch_size` at a time.

    The search waits between batches, so memory stays bounded however many itemsets there are.
    Each batch is sorted; which batch an itemset comes in is not defined.
    """
    size = check_whole("batch_size", batch_size)
    return batches_of_itemsets(checked_call(data, min_support, **options), size)


def checked_call(data: Any, min_support: float | None, **options: Unpack[Options]) -> Call:
    """Check a miner's arguments, which need a threshold or `top_k`, and cannot have both."""
    has_threshold = min_support is not None or options.get("min_count") is not None
    if has_threshold == (options.get("top_k") is not None):
        raise ValueError(
            "give exactly one of min_support (a fraction of the transactions), "
            "min_count (a number of them) and top_k (a number of itemsets)"
        )
    return Call(data, min_support, **options)


def all_itemsets(call: Call) -> Itemsets:
    """Run the call to its end, and return its itemsets in order."""
    with call.running() as run:
        backend, query, started = run.backend, run.query, time.perf_counter()
        if query.top_k is None:
            found = _sorted(run, _collect(run))
        else:
            query, levels = best_itemsets(backend, query, run.report)
            threshold = query.criterion.measure.typed(query.criterion.min_count)
            run.parameters["min_count"] = threshold
            found = _sorted(run, levels)
            supports = found.columns.get("probabilistic_support", found.expected_support)
            found = found[ranking(supports, query.criterion)]
        if len(found) == 0:
            return explained(found, backend, query, time.perf_counter() - started)
        return found


def count_itemsets(call: Call) -> int:
    """Return the number of itemsets that `all_itemsets` would."""
    with call.running() as (backend, query, _, report):
        if query.top_k is None:
            return plan.count(backend, query, report)
        # It is enough to count to k at the lowest threshold. But there a level-wise search would
        # build vast levels, and a measure that is not anti-monotone may have fewer closed sets.
        if query.criterion.measure.is_antimonotone and not backend.is_level_wise:
            return min(plan.count(backend, query, report, query.top_k), query.top_k)
        return sum(len(level.rows) for level in best_itemsets(backend, query, report)[1])


def batches_of_itemsets(call: Call, size: int) -> Iterator[Itemsets]:
    """Yield the itemsets that `all_itemsets` would return, at most `size` at a time."""
    if call.query.top_k is not None:
        yield from _slices(all_itemsets(call), size)
        return
    with call.running() as run:
        for batch in with_progress(plan.batches(run.backend, run.query, "all", size), run.report):
            for found in _slices(_sorted(run, batch.levels), size):
                yield found
                if run.backend.threads.is_forked:
                    raise RuntimeError(
                        "a stream cannot go on in a forked process, which has none of its threads "
                        "or workers; call ufim.stream in the process that reads it"
                    )


def _collect(run: Run) -> list[Level]:
    levels: list[Level] = []
    try:
        for batch in with_progress(within_budget(run.backend, run.query), run.report):
            levels += batch.levels
    except BaseException:
        levels.clear()  # an interactive session keeps the traceback, and with it this frame
        raise
    return levels


def _sorted(run: Run, levels: list[Level]) -> Itemsets:
    source, has_support = run.backend.source, run.query.criterion.measure.is_count
    arrays = flatten(levels, len(source.items), has_support, run.backend.threads)
    return Itemsets(source, *arrays, run.parameters)


def _slices(found: Itemsets, size: int) -> Iterator[Itemsets]:
    for start in range(0, len(found), size):
        yield found[start : start + size] if len(found) > size else found
