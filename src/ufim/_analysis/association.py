"""Association rules from itemsets: the public call, its checks, and the choice of search.

Plain questions about a result that has all its subsets go to `complete_rules`, which needs no data.
All others go to `rule_search`.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.complete_rules import complete_rules
from ufim._analysis.known_sets import KnownSets
from ufim._analysis.rule_search import USUAL_MAX_RULES, RuleQuery, RuleSearch, rule_budget
from ufim._base.checks import check_number, check_tau, check_whole
from ufim._base.threads import Threads, thread_count
from ufim._data.source import Summary
from ufim._results.heading import Heading, counted, rounded_down
from ufim._results.itemsets import Itemsets
from ufim._results.output.escaping import shown_set
from ufim._results.row import labels_of
from ufim._results.rules import Rules, Splits
from ufim._search.query import item_codes


def association_rules(
    itemsets: Itemsets,
    min_confidence: float = 0.8,
    *,
    tau: float | None = None,
    antecedents: Iterable[Hashable] | None = None,
    consequents: Iterable[Hashable] | None = None,
    min_improvement: float | None = None,
    max_consequent_len: int | None = None,
    max_rules: int | None = USUAL_MAX_RULES,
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
    tau : float, optional
        Find instead the rules that hold with this probability or more, and add the column
        `probability`. A rule holds in a possible world if its support there reaches the itemsets'
        threshold, and its confidence there reaches `min_confidence`.
    antecedents, consequents : iterable of items, optional
        The items that are allowed on that side; by default, all.
    min_improvement : float, optional
        Keep A → C only if its confidence exceeds by more than this that of every B → C, where B
        is a proper subset of A, or empty. With a hierarchy, B may also have ancestors in place of
        A's items. 0 drops the redundant rules.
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
    options = dict(locals())
    if not isinstance(itemsets, Itemsets):
        raise TypeError(
            "association_rules takes the Itemsets that a miner such as ufim.pfim returns, "
            f"not a {type(itemsets).__name__}"
        )
    query, parameters = rule_query(itemsets.source, options)
    parameters, n_threads = itemsets.parameters | parameters, thread_count(n_jobs)
    is_plain = tau is None and min_improvement is None and query.in_antecedent.all()
    # The general search also explains an empty answer.
    if is_plain and len(itemsets) and len(rules := complete_rules(itemsets, query)):
        rule_budget(query.max_rules).check(len(rules))
        supports, splits = itemsets.expected_support, Splits(*rules.T)
        return Rules(itemsets.source, itemsets.itemsets, supports, splits, {}, parameters)
    with Threads(n_threads) as threads:
        known = KnownSets(itemsets.source, threads)
        search = RuleSearch(known, itemsets, query)
        splits, columns = search.run()
    heading = None if len(splits.whole) else Heading(notes=(_nearest(itemsets, known, search),))
    supports = known.supports.copy()
    return Rules(itemsets.source, known.sets, supports, splits, columns, parameters, heading)


def rule_query(data: Summary, options: dict[str, Any]) -> tuple[RuleQuery, dict[str, Any]]:
    """Check options of `association_rules`. Return the query, and what its result will show."""

    def checked(name: str, check: Callable[[str, Any], Any]) -> Any:
        return None if options.get(name) is None else check(name, options[name])

    confidence = check_number("min_confidence", options.get("min_confidence", 1))
    if not 0 <= confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1 (0.8 for 80%), not {confidence!r}")
    gain = checked("min_improvement", check_number)
    if gain is not None and not 0 <= gain < 1:
        raise ValueError(
            "min_improvement is a gain in confidence, at least 0 and under 1 (0.05 for five "
            f"points), not {gain!r}"
        )
    tau = checked("tau", lambda _, value: check_tau(value))
    longest, most = checked("max_consequent_len", check_whole), checked("max_rules", check_whole)
    in_antecedent, antecedents = _side(data, "antecedents", options.get("antecedents"))
    in_consequent, consequents = _side(data, "consequents", options.get("consequents"))
    limits = longest or math.inf, most or math.inf
    shown = {"min_confidence": confidence, "rule_tau": tau}
    shown |= {"antecedents": antecedents, "consequents": consequents}
    shown |= {"min_improvement": gain, "max_consequent_len": longest}
    return RuleQuery(confidence, tau, gain, *limits, in_antecedent, in_consequent), shown


def _side(data: Summary, name: str, labels: Any) -> tuple[np.ndarray, tuple[Any, ...] | None]:
    """Return a mask of the items that may stand on one side, and their labels unless all may."""
    if labels is None:
        return np.ones(len(data.items), bool), None
    codes = item_codes(data, name, labels_of(labels)).tolist()
    return np.isin(np.arange(len(data.items)), codes), tuple(data.items[code] for code in codes)


def _nearest(itemsets: Itemsets, known: KnownSets, search: RuleSearch) -> str:
    """Say why there is no rule."""
    if search.n_passed:
        return f"min_improvement left none of {counted(search.n_passed, 'rule')}."
    confidence, whole, antecedent = search.best_failed
    if confidence:
        consequent = [item for item in known.sets[whole] if item not in known.sets[antecedent]]
        rule = f"{shown_set(known.sets[antecedent])} -> {shown_set(consequent)}"
        return f"The best confidence is {rounded_down(confidence):.6g}, for {rule}."
    if ((itemsets.itemsets.lengths > 1) & (itemsets.expected_support > 0)).any():
        return "No itemset can be split between these antecedents and consequents."
    return "A rule needs an itemset of two items or more, and there is none."
