"""Test the rows of any result against chance, and add the findings' columns to it.

An itemset gets the very test of `surprising`, over all its splits. A rule gets that of one split.
"""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

import numpy as np

from ufim._analysis.clusters import BLOCKS_NOTE, grouping_of
from ufim._analysis.contrast_question import Contrast
from ufim._analysis.findings import heading_of, shown_settings
from ufim._analysis.inference import ALTERNATIVES
from ufim._analysis.known_sets import EMPTY_SET
from ufim._analysis.question import UNCLUSTERED, Settings, lift_columns, n_set_aside, p_values
from ufim._analysis.surprise import Surprise
from ufim._analysis.variables import outcome_of
from ufim._backends.plan import backend_of
from ufim._base.checks import check_choice
from ufim._base.progress import Callback, Progress, reporting
from ufim._base.ragged import Floats, renumber
from ufim._base.threads import Threads, thread_count
from ufim._data.source import Source
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets
from ufim._stats.corrections import CORRECTIONS, adjusted_among

Found = TypeVar("Found", Itemsets, Rules)
_NAMES = "leverage", "lift", "lift_low", "lift_high", "p_value", "adjusted_p_value"
_USUAL_ALPHA = 0.05  # by which the title counts what blocks set aside
_ONE_SPLIT = np.array([[0, 1, 2, 3]], np.int32)  # the test of a rule, for `Tester.log_p`
_Batches = Iterator[tuple[np.ndarray, dict[str, Floats]]]  # positions of rows, and their columns


def significance(
    found: Found,
    strata: Any = None,
    correction: str = "search",
    *,
    clusters: Any = "auto",
    alternative: str = "greater",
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
    clusters, alternative
        As for `surprising`. With "less", an itemset must fall short of chance however it is split.
    n_jobs, progress
        As for `mine`.

    Returns
    -------
    Itemsets or Rules
        The same rows, with the columns `leverage`, `lift`, `lift_low`, `lift_high`, `p_value` and
        `adjusted_p_value`. They are NaN for single items, and for conditions on one column.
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
    check_choice("alternative", alternative, tuple(ALTERNATIVES))
    excluded = found.parameters.get("exclude") or ()
    with reporting(progress) as report, Threads(thread_count(n_jobs)) as threads:
        backend = backend_of(found.source, threads)
        items = backend.source.items
        left_out = backend.source.codes([item for item in excluded if item in items])
        grouping = grouping_of(backend, strata, clusters, left_out)
        settings = Settings(len(items) - len(left_out), sign=ALTERNATIVES[alternative])
        columns = {name: np.full(len(found), np.nan) for name in (*_NAMES, *UNCLUSTERED)}
        test: Any = _test_rules if isinstance(found, Rules) else _test_itemsets
        n_done = 0
        for places, values in test(found, Surprise(grouping.table, settings)):
            for name, column in columns.items():
                column[places] = values.get(name, np.nan)
            n_done += len(places)
            if report is not None:
                report(Progress(n_done, n_done / len(found)))
    notes = grouping.notes(_correct(columns, correction, _USUAL_ALPHA))
    parameters = {"correction": correction, "alternative": alternative} | grouping.parameters
    heading = _with_test(found._heading, parameters, notes)
    return found._with(columns, parameters, heading, grouping.variables)


def _with_test(heading: Heading, parameters: dict[str, Any], notes: tuple[str, ...]) -> Heading:
    """Return a heading that also shows the test's settings, columns and notes."""
    return heading._replace(
        settings=(*heading.settings, *shown_settings(parameters)),
        shown=tuple(dict.fromkeys([*heading.shown, *_NAMES])) if heading.shown else (),
        notes=(*(note for note in heading.notes if not note.startswith(BLOCKS_NOTE)), *notes),
    )


def tested_again(
    measured: Itemsets,
    original: Itemsets,
    outcome: Any = None,
    strata: Any = None,
    clusters: Any = "auto",
    n_jobs: int | None = -1,
) -> Itemsets:
    """Test findings on new data, with Holm's correction over their rows alone.

    `original` came from `surprising` or `contrast`, and `measured` has its itemsets, in its order,
    on the new data. An outcome that was given by name need not be given again.
    """
    kept = {name: original.parameters.get(name) for name in ("analysis", "alpha", "outcome")}
    alternative = original.parameters.get("alternative", "greater")
    if kept["analysis"] != "contrast":
        if outcome is not None:
            raise ValueError("outcome= is for the result of contrast, and this is not one")
        options: dict[str, Any] = {"clusters": clusters, "alternative": alternative}
        tested = significance(measured, strata, "holm", n_jobs=n_jobs, **options)
        heading = heading_of(tested.parameters | kept, list(tested.columns), tested._heading.notes)
        return tested._with(None, kept, heading, tested._variables)
    if outcome is None and kept["outcome"] is None:
        raise ValueError("to test a contrast on new rows, give their outcome=")
    source = cast(Source, measured.source)
    target = outcome_of(source, kept["outcome"] if outcome is None else outcome)
    groups = original.columns.get("group")
    if (groups is None) != (target.groups is None):
        kind = "bools or numbers" if groups is None else "classes"
        raise ValueError(f"the outcome of this contrast was {kind}, and so must the new one be")
    columns: dict[str, Any] = {} if groups is None else {"group": groups}
    settings = Settings(len(source.items), sign=ALTERNATIVES[alternative])
    with Threads(thread_count(n_jobs)) as threads:
        grouping = grouping_of(backend_of(source, threads), strata, clusters, target.item, target)
        for group, values in target.each():
            places = np.arange(len(measured)) if groups is None else np.flatnonzero(groups == group)
            question = Contrast(grouping.table, values, settings, len(target.item) > 0)
            for name, column in question.described(measured.itemsets.take(places)).items():
                columns.setdefault(name, np.full(len(measured), np.nan))[places] = column
    notes = grouping.notes(_correct(columns, "holm", kept["alpha"] or _USUAL_ALPHA))
    parameters = kept | {"outcome": target.name, "alternative": alternative, "correction": "holm"}
    parameters |= grouping.parameters
    heading = heading_of(parameters, list(columns), notes)
    return measured._with(columns, parameters, heading, grouping.variables)


def _correct(columns: dict[str, Any], correction: str, alpha: float) -> int:
    """Put the correction in the columns, and take the `UNCLUSTERED` ones out after counting."""
    if correction != "search":
        is_tested = ~np.isnan(columns["p_value"])
        for plain, adjusted in (("p_value", "adjusted_p_value"), UNCLUSTERED):
            columns[adjusted][is_tested] = adjusted_among(columns[plain][is_tested], correction)
    count = n_set_aside(columns, alpha)
    del columns[UNCLUSTERED[0]], columns[UNCLUSTERED[1]]
    return count


def _test_itemsets(found: Itemsets, question: Surprise) -> _Batches:
    """Test the itemsets, shortest first, so that their known supports serve the longer ones."""
    question.check_length(int(found.itemsets.lengths.max(initial=0)))
    for places, rows in question.batches(found.itemsets):
        sets = Sets.of_rows(found.source.items, rows)
        question.table.admit(sets, found.expected_support[places], found.variance[places])
        is_tested = question.are_apart(rows) & (rows.shape[1] > 1)
        yield places[~is_tested], {}
        if is_tested.any():
            yield places[is_tested], question.tested(rows[is_tested])


def _test_rules(rules: Rules, question: Surprise) -> _Batches:
    """Test each rule's antecedent against its consequent."""
    table, lengths = question.table, rules._sets.lengths
    step, tester = table.rows_at_once(4), question.tester
    log_factors = np.array([question.log_factor(k) for k in range(lengths.max(initial=0) + 1)])
    for start in range(0, len(rules), step):
        places = np.arange(start, min(start + step, len(rules)))
        splits = rules._splits.take(places)
        used, positions = renumber(np.stack(splits), len(lengths))
        table.limit_memory()
        sets = rules._sets.take(used)
        # Rules keep their sets' supports, but not the variances that soft scores have.
        numbers = (
            table.admit(sets, rules._supports[used], 0) if question.is_fishers else table.add(sets)
        )
        whole, antecedent, consequent = numbers[positions]
        parts = np.column_stack([np.full_like(whole, EMPTY_SET), antecedent, consequent, whole])
        columns = lift_columns(tester.against_chance(parts), question.n)
        log_p = tester.log_p(parts, _ONE_SPLIT)
        yield places, columns | p_values(log_p, log_factors[lengths[splits.whole]])
