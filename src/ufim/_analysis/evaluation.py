"""Measure given itemsets, or a result, in some data.

A result first has the data read as its own was. given_itemsets.py turns the itemsets into codes,
and judges them. Rules are then made of those supports, and findings are tested again.
"""

from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from ufim._analysis.given_itemsets import STATS, encode, judge_sets, used_labels
from ufim._analysis.significance import significance, tested_again
from ufim._backends.local import Local
from ufim._base.checks import check_choice, check_tau
from ufim._base.itemset_table import ItemsetTable
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, as_database
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import check_items, new_database
from ufim._results.rules import Rules, Splits
from ufim._search.options import MeasureName
from ufim._search.query import resolve_min_count
from ufim._stats.measures import MEASURES


class _Keywords(TypedDict, total=False):
    """The keywords of `evaluate`, for its overloads."""

    min_count: float | None
    tau: float
    measure: MeasureName
    outcome: Any
    strata: Any
    clusters: Any
    unknown: Literal["auto", "error", "absent"]
    n_jobs: int | None


@overload
def evaluate(
    data: Any, itemsets: Rules, min_support: float | None = None, **options: Unpack[_Keywords]
) -> Rules: ...
@overload
def evaluate(
    data: Any, itemsets: Any, min_support: float | None = None, **options: Unpack[_Keywords]
) -> Itemsets: ...
def evaluate(
    data: Any,
    itemsets: Any,
    min_support: float | None = None,
    *,
    min_count: float | None = None,
    tau: float = 0.9,
    measure: MeasureName = "probabilistic",
    outcome: Any = None,
    strata: Any = None,
    clusters: Any = "auto",
    unknown: Literal["auto", "error", "absent"] = "auto",
    n_jobs: int | None = -1,
) -> Itemsets | Rules:
    """Measure the given itemsets, rules or findings in the data, whether frequent there or not.

    Parameters
    ----------
    data : Database, or anything that Database takes
        For a result, a table is read as that result's data was, so that it gets the same bins.
        Any data gets its exclusive groups and its hierarchy.
    itemsets : a result, iterable of iterables of items, or 2-D array of items
        A result's table will do too, or its column of sets.
    min_support, min_count : optional
        The threshold that `frequentness` refers to. Without one, that column is left out.
    outcome, strata, clusters
        As for `contrast`, with which findings are tested again. Columns that they named for
        `strata` or `clusters` are used again. A contrast is tested only if `outcome` is given.
    unknown : {"auto", "error", "absent"}
        What to make of an item that the data does not have. "absent" gives its itemsets the
        support 0, and adds it to ``source.items``. "auto" does that for a result's item that no
        basket lists, and refuses a column that is missing, or an unknown item in your own list.
    tau, measure, n_jobs
        As for `mine`.

    Returns
    -------
    Itemsets or Rules
        The same rows in the same order, with the columns of `mine` or of rules. Findings gain
        their own columns, corrected for these rows alone. Two items of an exclusive group have
        the support 0.

    Raises
    ------
    ValueError
        If an itemset is empty, or holds an item with its own ancestor; or if a list has no item
        at all that the data has.
    """
    check_choice("measure", measure, tuple(MEASURES))
    check_choice("unknown", unknown, ("auto", "error", "absent"))
    tau, n_threads = check_tau(tau), thread_count(n_jobs)
    if is_result := isinstance(itemsets, Itemsets | Rules):
        database = new_database(data, itemsets._detached, n_threads, row_by_row=False)
    else:
        database = as_database(data, n_threads)
    if is_result and unknown == "auto":
        check_items(database, itemsets._detached, used_labels(itemsets.itemsets))
        unknown = "absent"
    if min_support is not None or min_count is not None:
        total = database.expected_n_transactions
        min_count = resolve_min_count(total, min_support, min_count, measure)
    threshold = {"min_support": min_support, "min_count": min_count}
    parameters = threshold | {"tau": tau, "measure": measure}
    measured_in = _measured_rules if isinstance(itemsets, Rules) else _measured
    measured = measured_in(database, itemsets, parameters, unknown, n_threads)

    clusters = None if isinstance(clusters, str) and clusters == "auto" else clusters
    given = {"outcome": outcome, "strata": strata, "clusters": clusters}
    given = {name: value for name, value in given.items() if value is not None}
    if is_result and "p_value" in itemsets.columns:
        return _retested(measured, itemsets, given, n_jobs)
    if given:
        raise ValueError(
            f"{' and '.join(given)}= can only test findings again, and these were never tested; "
            "see ufim.significance and ufim.contrast"
        )
    return measured


def _retested(measured: Any, original: Any, given: dict[str, Any], n_jobs: int | None) -> Any:
    """Test findings as they were tested before, or else say in the title what that needs."""
    before, has_column = original.parameters, measured.source._row_matcher().has_column
    is_finding = isinstance(original, Itemsets) and "analysis" in before
    is_contrast = is_finding and before["analysis"] == "contrast"
    if "outcome" in given and not is_contrast:
        raise ValueError("outcome= is for the result of contrast, and this is not one")
    is_asked = bool(given)  # if not, the caller may want only the supports
    lacking = ["outcome"] if is_contrast and not is_asked else []
    for option in ("strata", "clusters"):
        names = before.get(option)
        if option in given or names == "blocks":
            continue
        if names is False:
            given[option] = False
        elif names and all(map(has_column, names)):
            given[option] = list(names) if len(names) > 1 else names[0]
        elif before.get(f"n_{option}"):
            lacking.append(option)
    if lacking and is_asked:
        raise ValueError(f"these findings were tested with {lacking[0]}; give {lacking[0]}= too")
    if lacking:
        note = f"To test these findings again, give {' and '.join(f'{x}=' for x in lacking)}."
        return measured._with(heading=Heading(notes=(note,)))
    if is_finding:
        return tested_again(measured, original, **given, n_jobs=n_jobs)
    given["alternative"] = before.get("alternative", "greater")
    return significance(measured, correction="holm", **given, n_jobs=n_jobs)


def _measured(
    database: Database, itemsets: Any, parameters: dict[str, Any], unknown: str, n_threads: int
) -> Itemsets:
    """Return the itemsets with the columns of `mine`."""
    min_count, measure = parameters["min_count"], parameters["measure"]
    sets = encode(itemsets, database, allows_unknown=unknown == "absent")
    if len(sets.items) > database.n_items:
        database = Database._of(database._transactions.among(sets.items))
    # A real support is the expected one, and a frequentness needs a threshold.
    n_columns = 4 if min_count else 3
    names = STATS[:n_columns] if MEASURES[measure].is_count else STATS[:2]
    with Threads(n_threads) as threads:
        backend, tau = Local(database, threads), parameters["tau"]
        columns = judge_sets(backend, sets, names, measure, min_count or 1, tau)
    return Itemsets(database, sets.offsets, sets.codes, columns, parameters)


def _measured_rules(
    database: Database, rules: Rules, parameters: dict[str, Any], unknown: str, n_threads: int
) -> Rules:
    """Return the rules with new supports. A threshold adds `mine`'s columns for each A ∪ C."""
    used, places = rules._sets.at(np.concatenate(rules._splits)).distinct()
    table = ItemsetTable()  # since loaded rules have one set many times
    splits = Splits(*table.add(used.offsets, used.codes)[places].reshape(3, len(rules)))
    sets = Itemsets(rules.source, *table.arrays(), {}, {})
    has_threshold = parameters["min_count"] is not None
    asked = parameters if has_threshold else parameters | {"measure": "expected"}
    measured = _measured(database, sets, asked, unknown, n_threads)
    added = [name for name in measured.columns if has_threshold and name != "expected_support"]
    columns = {name: measured.columns[name][splits.whole] for name in added}
    supports = measured.expected_support
    return Rules(measured.source, measured.itemsets, supports, splits, columns, asked)
