"""Tests against chance for the rows of any result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from ufim._analysis.question import Settings, against_chance, check_length, log_p_values, p_values
from ufim._analysis.supports import BY_STRATUM, SupportTable
from ufim._analysis.surprise import Surprise
from ufim._analysis.variables import strata_of, strata_parameters
from ufim._backends.plan import backend_of
from ufim._base.checks import check_choice
from ufim._base.progress import Callback, Progress, reporting
from ufim._base.ragged import Codes, Floats, renumber
from ufim._base.threads import Threads, thread_count
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim._search.levels import MEAN
from ufim._stats.corrections import CORRECTIONS, adjusted_among

Found = TypeVar("Found", Itemsets, Rules)
_NAMES = "leverage", "lift", "p_value", "adjusted_p_value"
# How many rows are done, the positions of the latest, and their columns.
_Batches = Iterator[tuple[int, np.ndarray, dict[str, Floats]]]


def significance(
    found: Found,
    strata: Any = None,
    correction: str = "search",
    *,
    n_jobs: int | None = -1,
    progress: bool | Callback | None = None,
) -> Found:
    """Test each itemset, or rule, against chance.

    The test is that of `surprising`: an itemset must exceed chance however it is split in two, so
    the time doubles with each item, of which it may have 20. A rule has only its own split.

    Parameters
    ----------
    found : Itemsets or Rules
    strata : vector, or name or names of metadata columns, optional
        Reckon chance within each of these groups of transactions, such as sites.
    correction : {"search", "bonferroni", "holm", "bh"}
        "search" allows for every itemset that could have been found. The others allow only for
        the rows of `found`, and so not for their having been picked; "bh" is Benjamini and
        Hochberg's false discovery rate.
    n_jobs, progress
        As for `mine`.

    Returns
    -------
    Itemsets or Rules
        The same rows, with the columns `leverage`, `lift`, `p_value` and `adjusted_p_value`.
        They are NaN for single items.
    """
    if not isinstance(found, Itemsets | Rules):
        raise TypeError(
            "significance takes the Itemsets or Rules that a miner or association_rules returns, "
            f"not a {type(found).__name__}; ufim.evaluate(data, itemsets) gives your own"
        )
    if found.parameters.get("analysis") == "contrast":
        raise ValueError(
            "a contrast is already tested, against its outcome; to test whether its items go "
            "together, pass ufim.evaluate(data, found)"
        )
    check_choice("correction", correction, CORRECTIONS)
    source = found.source
    with reporting(progress) as report, Threads(thread_count(n_jobs)) as threads:
        backend = backend_of(source, threads)
        within = strata_of(source, strata)
        n_items = len(source.items) - len(found.parameters.get("exclude") or ())
        question = Surprise(SupportTable(backend, within), Settings(n_items))
        columns = {name: np.full(len(found), np.nan) for name in _NAMES}
        test: Any = _test_rules if isinstance(found, Rules) else _test_itemsets
        for n_done, chosen, values in test(found, question):
            for name, column in columns.items():
                column[chosen] = values[name]
            if report is not None:
                report(Progress(n_done, n_done / len(found)))
    if correction != "search":
        is_tested = ~np.isnan(columns["p_value"])
        adjusted = adjusted_among(columns["p_value"][is_tested], correction)
        columns["adjusted_p_value"][is_tested] = adjusted
    return _with_tests(found, columns, {"correction": correction, **strata_parameters(within)})


def _with_tests(found: Found, columns: dict[str, Floats], parameters: dict[str, Any]) -> Found:
    heading: Heading = found._heading
    shown = tuple(dict.fromkeys([*heading.shown, *_NAMES])) if heading.shown else ()
    heading = heading._replace(settings=(*heading.settings, *parameters), shown=shown)
    return found._with(columns, parameters, heading)


def _rows_of(sets: Sets, chosen: np.ndarray, length: int) -> Codes:
    return sets.codes.take(sets.offsets[chosen, np.newaxis] + np.arange(length))


def _test_itemsets(found: Itemsets, question: Surprise) -> _Batches:
    sets, n_done = found.itemsets, 0
    check_length(int(sets.lengths.max(initial=0)))
    for length, chosen in question.batches(sets.lengths):  # the shorter are parts of the longer
        rows = _rows_of(sets, chosen, length)
        stats = np.column_stack([found.expected_support[chosen], found.variance[chosen]])
        question.table.remember(rows, stats)
        n_done += len(chosen)
        if length > 1:
            yield n_done, chosen, question.tested(rows)


def _test_rules(rules: Rules, question: Surprise) -> _Batches:
    table, sets = question.table, rules._sets
    sizes, step = table.values[0], table.rows_at_once(4)
    inverse_sizes = 1 / np.where(sizes > 0, sizes, 1)[BY_STRATUM]
    whole, antecedent, consequent = rules._splits
    lengths, one_test = sets.lengths, np.arange(4, dtype=np.int32)[np.newaxis]
    log_factors = np.array([question.log_factor(k) for k in range(lengths.max(initial=0) + 1)])
    for start in range(0, len(rules), step):
        chosen = np.arange(start, min(start + step, len(rules)))
        sides = np.column_stack([antecedent[chosen], consequent[chosen], whole[chosen]])
        used, places = renumber(sides, len(sets))
        # Laid out as a table's values, with the empty set first.
        values = np.empty((1 + len(used), len(sizes)))
        values[0], values[1:] = sizes, rules._supports[used, np.newaxis]
        for length in np.unique(lengths[used]) if table.strata is not None else ():
            alike = (lengths[used] == length).nonzero()[0]
            values[1 + alike] = table.compute(_rows_of(sets, used[alike], length))
        parts = np.pad(places + 1, [(0, 0), (1, 0)])
        first, second = (values[parts[:, side], BY_STRATUM] for side in (1, 2))
        scores = against_chance(values[parts[:, 3], MEAN], first * second @ inverse_sizes, sizes[0])
        log_p = log_p_values(values, values, parts, one_test, None, table.backend.threads)
        scores |= p_values(log_p, log_factors[lengths[whole[chosen]]])
        yield start + len(chosen), chosen, scores
