"""Check a miner's options, and turn them into what the searches need."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from ufim._base.checks import check_choice, check_number, check_tau, check_threshold, check_whole
from ufim._base.ragged import NO_CODES, Codes
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._data.labels import listed, shown, unknown_item
from ufim._data.source import Source, Summary
from ufim._search.constraints import Constraints
from ufim._search.options import DEFAULTS, Options
from ufim._stats.criterion import Criterion
from ufim._stats.measures import MEASURES

TARGETS = ("frequent", "closed", "maximal")
ALGORITHMS = ("auto", "apriori", "depth-first")
METHODS = ("auto", "dp")
_CHOICES = {"target": TARGETS, "measure": MEASURES, "algorithm": ALGORITHMS, "method": METHODS}
_SHOWN = ("min_support", "min_count", "top_k", "tau", "target", "measure", "min_len", "max_len")
NO_LIMIT = 2**31  # on a length
COUNTLESS = 2**60  # as a limit on a number of itemsets


class Query(NamedTuple):
    """Which itemsets are wanted. Under `top_k` the criterion holds the lowest threshold."""

    criterion: Criterion
    target: str = "frequent"
    min_len: int = 1
    max_len: int = NO_LIMIT
    include: Codes = NO_CODES
    exclude: Codes = NO_CODES  # with the rivals of the included items
    top_k: int | None = None
    max_itemsets: int = COUNTLESS
    constraints: Constraints = Constraints()
    # The rest is set by top-k. It lets a search leave out itemsets, but does not oblige it to.
    most_per_family: int = 0  # wanted of itemsets that differ only in folded items; 0 for all
    max_len_at_threshold: int = NO_LIMIT  # for itemsets that only tie with the threshold
    last_at_threshold: Codes = NO_CODES  # ties of this length that come after it are unwanted
    stride: int = 1  # a pilot searches only every so many of the first items' branches

    def at_threshold(self, min_count: float) -> Self:
        """Return the query at another threshold, where all ties are wanted again."""
        min_count = self.criterion.measure.typed(min_count)
        if min_count == self.criterion.min_count:
            return self
        moved = self._replace(criterion=self.criterion.with_min_count(min_count))
        return moved._replace(max_len_at_threshold=NO_LIMIT, last_at_threshold=NO_CODES)


def _count_with_share(min_support: Any, n_transactions: float, is_count: bool) -> float:
    """Return the least count whose share of the transactions, in floats, reaches min_support."""
    share, n = check_number("min_support", min_support), n_transactions or 1
    if not 0 < share <= 1:
        hint = f"; for a number of transactions, give min_count={share:.15g}" if share > 1 else ""
        raise ValueError(
            f"min_support is a fraction above 0 and at most 1, not {min_support!r}{hint}"
        )
    # A float32 stands for every share that rounds to it.
    rounded = type(min_support) if isinstance(min_support, np.float16 | np.float32) else float
    if not is_count:
        nearest, least = round(share * n), check_threshold("min_support", min_support)
        return float(nearest) if rounded(nearest / n) == rounded(share) else least * n
    counts = range(1, math.ceil(n) + 1)
    return 1 + bisect_left(counts, rounded(share), key=lambda count: rounded(count / n))


def resolve_min_count(
    n_transactions: float, min_support: Any, min_count: Any, measure: str
) -> float:
    """Return the threshold as a number of transactions, from whichever of the two was given."""
    is_count = MEASURES[measure].is_count
    if min_support is not None and min_count is not None:
        raise ValueError("give min_support (a fraction) or min_count (a count), not both")
    if min_support is not None:
        return _count_with_share(min_support, n_transactions, is_count)
    number = check_threshold("min_count", min_count)
    if not is_count:
        if number < LEAST_THRESHOLD:
            raise ValueError(f"min_count must be above 0, not {min_count!r}")
        return number
    if 0 < number < 1:
        raise ValueError(
            f"min_count is a whole number of transactions, not {min_count!r}; "
            f"for a fraction of them, give min_support={min_count}"
        )
    return check_whole("min_count", min_count)


def make_criterion(
    n_transactions: int, measure: str, min_count: float, tau: float, method: str = "auto"
) -> Criterion:
    """Return the criterion, with a threshold that is too high to reach cut down to size."""
    # Even a Poisson count with mean n reaches this with a probability under the least tau.
    unreachable = 4 * n_transactions + 2000
    return Criterion(measure, min(min_count, unreachable), tau, method == "dp")


def item_codes(data: Summary, option: str, labels: Any) -> Codes:
    """Return the ascending codes of the items that an option names."""
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        labels = [] if labels is None else [labels]
    labels = list(labels)
    code_of = {item: code for code, item in enumerate(data.items)} if labels else {}
    for label in labels:
        if not isinstance(label, Hashable) or label not in code_of:
            raise ValueError(f"{option}: {unknown_item(label, data.items)}")
    return np.array(sorted({code_of[label] for label in labels}), np.int32)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Check the options that do not depend on the data, and return them as plain numbers."""
    for name, choices in _CHOICES.items():
        check_choice(name, options[name], choices)
    if options["method"] == "dp" and not MEASURES[options["measure"]].needs_distribution:
        raise ValueError(
            "method='dp' computes exact frequentness, "
            f"which measure={options['measure']!r} does not use"
        )
    options["tau"] = check_tau(options["tau"])
    options["min_len"] = min_len = check_whole("min_len", options["min_len"])
    for name in ("max_len", "top_k", "max_itemsets"):
        options[name] = None if options[name] is None else check_whole(name, options[name])
    if min_len > (max_len := options["max_len"] or math.inf):
        raise ValueError(f"min_len ({min_len}) is above max_len ({max_len}), so nothing can match")
    if options["top_k"] is not None and options["target"] == "maximal":
        raise ValueError(
            "top_k has no meaning with target='maximal': which itemsets are maximal "
            "depends on a threshold, so give min_support or min_count"
        )
    return options


def make_query(
    source: Source, min_support: Any = None, **given: Unpack[Options]
) -> tuple[Query, dict[str, Any]]:
    """Return the query, and the parameters that its result will show.

    Without a threshold it has the lowest that there is.
    """
    options = _checked({**DEFAULTS, **given, "min_support": min_support})
    measure, min_count, tau = options["measure"], options["min_count"], options["tau"]
    if min_support is None and min_count is None:
        min_count = MEASURES[measure].lowest_threshold
    else:
        n_expected = source.expected_n_transactions
        min_count = resolve_min_count(n_expected, min_support, min_count, measure)

    included, excluded = (item_codes(source, key, options[key]) for key in ("include", "exclude"))
    if both := set(included.tolist()) & set(excluded.tolist()):
        raise ValueError(f"{shown(source.items[min(both)])} is in both include and exclude")
    constraints = Constraints(source._relations, len(source.items))
    if rivals := [source.items[code] for code in included[~constraints.are_unrivalled(included)]]:
        raise ValueError(
            f"include: no itemset holds all of {listed(rivals)}, "
            "which are in one exclusive group or one another's ancestors"
        )

    query = Query(
        make_criterion(source.n_transactions, measure, min_count, tau, options["method"]),
        options["target"],
        min(options["min_len"], NO_LIMIT),
        min(options["max_len"] or NO_LIMIT, NO_LIMIT),
        included,
        np.array(sorted({*excluded, *constraints.rivals_of(included)}), np.int32),
        options["top_k"] and min(options["top_k"], COUNTLESS),
        options["max_itemsets"] or COUNTLESS,
        constraints,
    )
    return query, {name: options[name] for name in _SHOWN} | {
        "min_count": min_count,
        "include": tuple(source.items[code] for code in included.tolist()),
        "exclude": tuple(source.items[code] for code in excluded.tolist()),
    }
