"""Explain an empty result: say what kept it empty, or what came nearest to the threshold."""

import time

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.top_k import best_itemsets
from ufim._backends import plan
from ufim._backends.backend import Backend
from ufim._base.progress import Progress
from ufim._base.ragged import Codes
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.output.escaping import shown_set
from ufim._search.constraints import Constraints
from ufim._search.evaluator import ANY_SUPPORT
from ufim._search.levels import SUPPORT
from ufim._search.query import Query


def explained(empty: Itemsets, backend: Backend, query: Query, search_seconds: float) -> Itemsets:
    """Return the empty result with a note, or as it is if finding one would take too long."""
    if _is_emptied_by_groups(backend, query, empty.parameters["exclude"]):
        return empty._with(parameters={"emptied_by_exclusive": True})
    labels, length = backend.source.items, max(query.min_len, len(query.include))

    def support_of(itemset: Codes) -> float:
        stats = backend.judge(itemset[np.newaxis], query.criterion, infrequent_too=True)
        return query.criterion.measure.typed(stats[0, SUPPORT])

    if length == 1 and len(query.include) == 0:
        means = backend.means.copy()
        means[query.exclude] = 0
        if not means.any():
            return empty
        code = int(means.argmax())
        strongest = labels[code], support_of(np.array([code], np.int32))
        return empty._with(parameters={"strongest": strongest})

    try:
        best = _strongest(backend, query, length, tuning.SECONDS_TO_EXPLAIN + 2 * search_seconds)
    except _OutOfTimeError:
        return empty
    note = f"No such itemset of {length:,} items can occur."
    if best is not None:
        kind = "probabilistic" if query.criterion.measure.is_count else "expected"
        note = (
            f"The strongest itemset of length {length:,}, {shown_set([labels[c] for c in best])}, "
            f"has {kind} support {support_of(best):.10g}."
        )
    return empty._with(heading=Heading(notes=(note,)))


class _OutOfTimeError(Exception):
    """The search for the strongest itemset has had its time."""


def _strongest(backend: Backend, query: Query, length: int, seconds: float) -> Codes | None:
    """Find the itemset of this length with the most expected support, by a top-1 search."""
    deadline = time.perf_counter() + seconds

    def watch_the_clock(_: Progress) -> None:
        if time.perf_counter() > deadline:
            raise _OutOfTimeError

    top_1 = query._replace(
        criterion=ANY_SUPPORT, target="frequent", min_len=length, max_len=length, top_k=1
    )
    _, levels = best_itemsets(backend, top_1, watch_the_clock)
    return levels[0].rows[0] if levels else None


def _is_emptied_by_groups(backend: Backend, query: Query, excluded: tuple[object, ...]) -> bool:
    """Say whether some itemset would be long enough, if exclusive items were independent."""
    source = backend.source
    if not source._relations.groups or query.min_len <= max(len(query.include), 1):
        return False
    shortest = query._replace(target="frequent", max_len=query.min_len)
    constraints = Constraints(source._relations._replace(groups=()), len(source.items))
    exclude = np.union1d(source.codes(excluded), constraints.rivals_of(query.include))
    independent = shortest._replace(constraints=constraints, exclude=exclude)
    if plan.count(backend, independent, limit=0) == 0:
        return False
    return plan.count(backend, shortest, limit=0) == 0
