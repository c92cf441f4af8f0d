"""Association rules from itemsets."""

from __future__ import annotations

import math
from typing import Any

from ufim._analysis.rule_search import RuleSearch
from ufim._base.checks import check_number, check_whole
from ufim._base.threads import Threads, thread_count
from ufim._results.itemsets import Itemsets
from ufim._results.result import frozen
from ufim._results.rules import Rules, Splits
from ufim._results.sets import Sets


def association_rules(
    itemsets: Itemsets,
    min_confidence: float = 0.8,
    *,
    max_consequent_len: int | None = None,
    max_rules: int | None = 20_000_000,
    n_jobs: int | None = -1,
) -> Rules:
    """Find every confident rule A → C that splits one of the itemsets in two.

    Confidence is the expected support of the itemset over that of A. Supports that `itemsets`
    lacks, as closed, maximal, constrained and top-k results do, are computed from its data.

    Parameters
    ----------
    itemsets : Itemsets
        The result of any miner, or a selection from it.
    min_confidence : float, default 0.8
        In [0, 1]. A rule that ties with it is reported.
    max_consequent_len : int, optional
        The most items that C may have.
    max_rules : int or None, default 20,000,000
        Refuse to find more rules than this.
    n_jobs : int, default -1
        Threads, as for `mine`.

    Returns
    -------
    Rules
        Ordered by the length of C, then as their itemsets are, then by the items of C.

    Raises
    ------
    TooManyRulesError
        If there are more than `max_rules` rules.
    """
    if not isinstance(itemsets, Itemsets):
        raise TypeError(
            "association_rules takes the Itemsets that a miner such as ufim.pfim returns, "
            f"not a {type(itemsets).__name__}"
        )
    min_confidence, max_consequent_len, max_rules = check_rule_options(
        min_confidence, max_consequent_len, max_rules
    )
    with Threads(thread_count(n_jobs)) as threads:
        search = RuleSearch(itemsets, min_confidence, max_rules or math.inf, threads)
        splits = Splits(*search.run(max_consequent_len or math.inf))
    parameters = {
        **itemsets.parameters,
        "min_confidence": min_confidence,
        "max_consequent_len": max_consequent_len,
    }
    offsets, codes = search.pool.arrays()
    sets = Sets(itemsets.source.items, frozen(offsets), frozen(codes))
    return Rules(itemsets.source, sets, search.supports, splits, {}, parameters)


def check_rule_options(
    min_confidence: Any = 1, max_consequent_len: Any = None, max_rules: Any = None
) -> tuple[float, int | None, int | None]:
    """Return the options of `association_rules` as plain numbers, or raise."""
    confidence = check_number("min_confidence", min_confidence)
    if not 0 <= confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1 (0.8 for 80%), not {confidence!r}")
    if max_consequent_len is not None:
        max_consequent_len = check_whole("max_consequent_len", max_consequent_len)
    if max_rules is not None:
        max_rules = check_whole("max_rules", max_rules)
    return confidence, max_consequent_len, max_rules
