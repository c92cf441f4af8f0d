"""Test the rows of any result against chance, and add the findings' columns to it.

An itemset gets the very test of `surprising`, over all its splits. A rule gets that of one split.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from ufim._analysis.known_sets import BY_STRATUM, EMPTY_SET
from ufim._analysis.question import Settings, against_chance, check_length, log_p_values, p_values
from ufim._analysis.supports import SupportTable
from ufim._analysis.surprise import Surprise
from ufim._analysis.variables import strata_of, strata_parameters
from ufim._backends.plan import backend_of
from ufim._base.checks import check_choice
from ufim._base.progress import Callback, Progress, reporting
from ufim._base.ragged import Floats, renumber
from ufim._base.threads import Threads, thread_count
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim._search.levels import MEAN
from ufim._stats.corrections import CORRECTIONS, adjusted_among

Found = TypeVar("Found", Itemsets, Rules)
_NAMES = "leverage", "lift", "p_value", "adjusted_p_value"
_ONE_SPLIT = np.array([[0, 1, 2, 3]], np.int32)  # the test of a rule, for `log_p_values`
_Batches = Iterator[tuple[np.ndarray, dict[str, Floats]]]  # positions of rows, and their columns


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
        n_done = 0
        for places, values in test(found, question):
            for name, column in columns.items():
                column[places] = values.get(name, np.nan)
            n_done += len(places)
            if report is not None:
                report(Progress(n_done, n_done / len(found)))
    if correction != "search":
        is_tested = ~np.isnan(columns["p_value"])
        adjusted = adjusted_among(columns["p_value"][is_tested], correction)
        columns["adjusted_p_value"][is_tested] = adjusted
    parameters: dict[str, Any] = {"correction": correction, **strata_parameters(within)}
    heading: Heading = found._heading
    shown = tuple(dict.fromkeys([*heading.shown, *_NAMES])) if heading.shown else ()
    heading = heading._replace(settings=(*heading.settings, *parameters), shown=shown)
    return found._with(columns, parameters, heading)


def _test_itemsets(found: Itemsets, question: Surprise) -> _Batches:
    """Test the itemsets, shortest first, so that their known supports serve the longer ones."""
    check_length(int(found.itemsets.lengths.max(initial=0)))
    for places, rows in question.batches(found.itemsets):
        sets = Sets.of_rows(found.source.items, rows)
        question.table.admit(sets, found.expected_support[places], found.variance[places])
        yield places, question.tested(rows) if rows.shape[1] > 1 else {}


def _test_rules(rules: Rules, question: Surprise) -> _Batches:
    """Test each rule's antecedent against its consequent."""
    table, lengths = question.table, rules._sets.lengths
    sizes, step = table.values[EMPTY_SET], table.rows_at_once(4)
    inverse_sizes = 1 / np.where(sizes > 0, sizes, 1)[BY_STRATUM]
    log_factors = np.array([question.log_factor(k) for k in range(lengths.max(initial=0) + 1)])
    for start in range(0, len(rules), step):
        places = np.arange(start, min(start + step, len(rules)))
        splits = rules._splits.take(places)
        used, positions = renumber(np.stack(splits), len(lengths))
        table.limit_memory()
        numbers = table.admit(rules._sets.take(used), rules._supports[used], np.nan)
        values, (whole, antecedent, consequent) = table.values, numbers[positions]
        chances = values[antecedent, BY_STRATUM] * values[consequent, BY_STRATUM] @ inverse_sizes
        parts = np.column_stack([np.full_like(whole, EMPTY_SET), antecedent, consequent, whole])
        log_p = log_p_values(values, values, parts, _ONE_SPLIT, None, table.threads)
        scores = against_chance(values[whole, MEAN], chances, sizes[MEAN])
        yield places, scores | p_values(log_p, log_factors[lengths[splits.whole]])
