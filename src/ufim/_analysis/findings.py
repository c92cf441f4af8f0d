"""What `surprising` and `contrast` do before and after the search.

`findings_call` checks their arguments. `findings` runs the search for each question, and makes the
result, with a note on what came nearest if it is empty.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from ufim._analysis.call import Call, Run
from ufim._analysis.discovery import Discovery
from ufim._analysis.question import Question, Settings
from ufim._analysis.rank_by import RANKING_MEASURES
from ufim._analysis.variables import Strata, strata_parameters
from ufim._base.checks import check_choice, check_number, check_whole
from ufim._base.ragged import offsets_of
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._results.heading import Heading, counted
from ufim._results.itemsets import Itemsets
from ufim._results.output.escaping import shown_p_value, shown_set
from ufim._search.limits import TooManyItemsetsError


def findings_call(
    shortest: int, data: Any, alpha: Any, rank_by: str, **given: Any
) -> tuple[Call, Settings]:
    """Check the arguments of `surprising` or `contrast`, but for `strata` and `outcome`."""
    options = {name: value for name, value in given.items() if name not in ("strata", "outcome")}
    check_choice("rank_by", rank_by, tuple(RANKING_MEASURES))
    measure, alpha = RANKING_MEASURES[rank_by], check_number("alpha", alpha)
    if not 0 < alpha <= 1:
        raise ValueError(
            f"alpha is a probability above 0 and at most 1, such as 0.05, not {alpha:g}"
        )
    check_whole("top_k", options["top_k"])
    if options["max_len"] is not None:
        check_whole("max_len", options["max_len"], shortest)
    if measure.needs_threshold and options["min_support"] is None and options["min_count"] is None:
        raise ValueError(
            f"rank_by={rank_by!r} needs min_support or min_count, or else the rarest itemsets win"
        )
    is_limit_auto = options["max_itemsets"] == "auto"
    if is_limit_auto:
        del options["max_itemsets"]
    call = Call(data, measure="expected", **options)
    min_count = call.query.criterion.min_count
    call.parameters |= {"alpha": alpha, "rank_by": rank_by, "target": None}
    call.parameters["min_count"] = min_count if min_count > LEAST_THRESHOLD else None
    n_items = len(call.source.items) - len(call.parameters["exclude"])
    return call, Settings(n_items, alpha, measure, min_count, is_limit_auto)


def findings(
    analysis: str,
    run: Run,
    strata: Strata | None,
    questions: Iterable[tuple[str | None, Question]],
) -> Itemsets:
    """Return the best itemsets for each question in turn, which may come with a group's name."""
    found, parts, misses = [], [], []
    for group, question in questions:
        sets = Discovery(question, run).best()
        groups = {} if group is None else {"group": np.full(len(sets), group, object)}
        found.append(sets)
        parts.append(groups | question.described(sets))
        if not any(found):
            misses += _nearest(question, run)
    offsets = offsets_of(np.concatenate([sets.lengths for sets in found]))
    codes = np.concatenate([sets.codes for sets in found])
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    heading = Heading(
        noun=f"{analysis} itemset",
        settings=("outcome", "top_k", "alpha", "rank_by", "strata", "n_strata"),
        notes=(max(misses)[1],) if misses and not len(codes) else (),
        shown=("itemsets", *(name for name in columns if name not in ("variance", "p_value"))),
    )
    parameters = run.parameters | {"analysis": analysis, **strata_parameters(strata)}
    return Itemsets(run.backend.source, offsets, codes, columns, parameters, heading)


def _nearest(question: Question, run: Run) -> list[tuple[float, str]]:
    """Find the best of the shortest itemsets, with the test turned off.

    Return a list of its score and a sentence about it, or an empty one if that is too much work.
    """
    length = max(run.query.min_len, question.shortest, len(run.query.include))
    query = run.query._replace(top_k=1, max_len=min(length, run.query.max_len))
    untested = copy.copy(question)
    untested.settings = question.settings._replace(alpha=1)
    try:
        best = Discovery(untested, run._replace(query=query, report=None)).best()
    except TooManyItemsetsError:
        return []
    if not len(best):
        note = (
            f"No itemset of {counted(length, 'item')} exceeds chance, apart from any that the "
            "options rule out or in which one item implies another."
        )
        return [(0, note)]
    row = {name: column[0] for name, column in question.described(best).items()}
    p_value = shown_p_value(row["adjusted_p_value"], f"{row['adjusted_p_value']:.2g}")
    note = (
        f"The nearest, {shown_set(best[0])}, has leverage {row['leverage']:.3g}, "
        f"lift {row['lift']:.3g} and adjusted p-value {p_value}."
    )
    return [(row[run.parameters["rank_by"]], note)]
