"""Find what marks a group: subgroup discovery on expected supports."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.call import Call
from ufim._analysis.clusters import grouping_of
from ufim._analysis.contrast_question import Contrast
from ufim._analysis.distinct import distinct_answers
from ufim._analysis.findings import findings_call, result_of, search
from ufim._analysis.variables import column_names, columns_of_conditions, outcome_of
from ufim._base.progress import Callback
from ufim._base.ragged import Codes
from ufim._base.threads import thread_count
from ufim._data.aligned import is_name
from ufim._data.database import Database, as_database
from ufim._data.foreign import is_instance
from ufim._data.labels import shown
from ufim._data.layout import Layout
from ufim._results.itemsets import Itemsets


def contrast(
    data: Any,
    outcome: Any,
    top_k: int = 20,
    alpha: float = 0.05,
    rank_by: str = "leverage",
    max_len: int | str | None = "auto",
    *,
    strata: Any = None,
    clusters: Any = "auto",
    alternative: str = "greater",
    distinct: bool = True,
    min_support: float | None = None,
    min_count: float | None = None,
    min_len: int = 1,
    include: Iterable[Hashable] = (),
    exclude: Iterable[Hashable] = (),
    n_jobs: int | None = -1,
    progress: bool | Callback | None = None,
    max_itemsets: int | str | None = "auto",
) -> Itemsets:
    """Find the itemsets that most raise an outcome: errors, a loss, cases, or one group.

    Each item must raise it among the transactions that hold the others, by a test that is corrected
    for the whole search.

    Parameters
    ----------
    data : Database, anything that Database takes, or ufim.dask.Partitions
        A frame of numbers and categories is read with ``format="conditions"``.
    outcome : vector, item, or name of a column
        Bools, probabilities or other numbers. Text, or up to 12 whole numbers other than just 0 and
        1, compares each of its values with the rest. An item is left out of the itemsets, with its
        relatives. Transactions without an outcome are left out.
    top_k : int, default 20
        The most itemsets to return, for each value of a text.
    alternative : {"greater", "less"}
        "less" finds what lowers the outcome.
    distinct : bool, default True
        Whether each itemset must also explain something that the earlier ones do not. That takes a
        search for each. False gives the whole ranking.
    alpha, rank_by, max_len, strata, clusters, min_support, min_count
        As for `surprising`. The values of a text share `alpha`.
    min_len, include, exclude, n_jobs, progress, max_itemsets
        As for `surprising`.

    Returns
    -------
    Itemsets
        In the order found. `rate` is the outcome's share of the transactions with the itemset, and
        `other_rate` of the rest, adjusted for any strata; other numbers than probabilities have
        `mean` and `other_mean`. The columns of `surprising` compare the former with chance. A text
        adds the column `group`, and the rows come group by group.
    """
    data = _read_if_frame(data, thread_count(n_jobs), outcome, strata, clusters)
    call, settings = findings_call(shortest=1, **locals())
    target = outcome_of(call.source, outcome)
    if rank_by == "lift" and (target.values < 0).any():
        raise ValueError("an outcome with negative values has no lift; use rank_by='leverage'")
    if len(target.item):
        settings = settings._replace(n_items=_leave_out(call, target.item))
    n_searches, answers = len(target.groups) if target.groups else 1, []
    settings = settings._replace(n_searches=n_searches, is_one_of_many=bool(distinct))
    with call.running() as run:
        grouping = grouping_of(run.backend, strata, clusters, run.query.exclude, target)
        for group, values in target.each():
            question = Contrast(grouping.table, values, settings, len(target.item) > 0)
            for answer in distinct_answers(question, run) if distinct else [search(question, run)]:
                first = {} if group is None else {"group": np.full(len(answer.sets), group, object)}
                answers.append(answer._replace(columns=first | answer.columns))
    parameters = {"analysis": "contrast", "outcome": target.name, "distinct": bool(distinct)}
    return result_of(call.source, run.parameters | parameters, answers, grouping)


def _read_if_frame(data: Any, n_threads: int, outcome: Any, *groupings: Any) -> Any:
    """Read a frame as conditions, unless it is a table of scores or of items."""
    if not (hasattr(data, "__arrow_c_stream__") or is_instance(data, "pandas", "DataFrame")):
        return data
    named = [name for x in (outcome, *groupings) if x is not False for name in column_names(x)]
    columns = getattr(data, "column_names", getattr(data, "columns", ()))
    ignored = [name for name in columns if name in named]
    try:
        database = as_database(data, n_threads)
    except ValueError:
        conditions = Database(data, format="conditions", ignore=ignored)
        if _has_only_scores(conditions.layout or Layout()):
            return Database(data, ignore=ignored)  # or the error that says what is wrong with them
        return conditions
    if not is_name(outcome) and np.shape(outcome)[:1] == data.shape[:1] != (len(database),):
        return Database(data, format="conditions", ignore=ignored)
    return database


def _has_only_scores(layout: Layout) -> bool:
    """Return whether the numbers that were cut for conditions lie from 0 to 1, with no text."""
    cuts = [cut for _, each in layout.bins for cut in each]
    has_categories = any(value is not None for _, values in layout.categories for value in values)
    return bool(cuts) and min(cuts) >= 0 and max(cuts) <= 1 and not has_categories


def _leave_out(call: Call, item: Codes) -> int:
    """Exclude the outcome's item and its rivals from the query; return how many items remain."""
    query, source = call.query, call.source
    left_out = np.concatenate([item, query.constraints.rivals_of(item)])
    columns = columns_of_conditions(source)
    if columns is not None:
        left_out = np.union1d(left_out, np.flatnonzero(columns == columns[item])).astype(np.int32)
    both = np.intersect1d(query.include, left_out)
    if len(both):
        raise ValueError(
            f"include: {shown(source.items[both[0]])} is the outcome, or is tied to it by an "
            "exclusive group or the hierarchy"
        )
    call.query = query._replace(exclude=np.union1d(query.exclude, left_out))
    return len(source.items) - len(np.union1d(left_out, source.codes(call.parameters["exclude"])))
