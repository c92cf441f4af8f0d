"""Check predicted supports against data whose true items are known.

The scores give each itemset's support a distribution, and so an interval. The truth gives the
count that the interval should hold.
"""

from typing import Any, TypeVar

import numpy as np

from ufim._analysis.evaluation import evaluate
from ufim._analysis.given_itemsets import judge_sets
from ufim._analysis.truth import notes_on, read_truth
from ufim._backends.plan import backend_of
from ufim._base.checks import check_number
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database
from ufim._data.source import Summary
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim._results.sets import Sets

Found = TypeVar("Found", Itemsets, Rules)


def validate(found: Found, truth: Any, level: float = 0.9, *, n_jobs: int | None = -1) -> Found:
    """Compare each itemset's or rule's predicted support with its true count.

    If the scores are calibrated probabilities of independent items, each interval holds the true
    count with probability `level` or more. Far fewer held means that they are not.

    Parameters
    ----------
    found : Itemsets or Rules
    truth : Database, or anything that Database takes
        The same transactions with the items that they really hold, each 0 or 1. An array's
        columns are those of the scores. An item that it lacks never occurs, and the title says so.
    level : float, default 0.9
        The probability of each central interval.
    n_jobs : int, default -1
        Threads, as for `mine`.

    Returns
    -------
    Itemsets or Rules
        The same rows, with the columns `true_count`, `low`, `high` and `held`. For a rule these are
        about both sides together. Rules also gain `true_confidence`, which is NaN where the
        antecedent never occurs.
    """
    check_result("validate", found)
    level = check_level(level)
    low, high = support_intervals(found, level, n_jobs)
    known, lacking = read_truth(truth, found, (), thread_count(n_jobs))
    _check_size(known, found.source)
    true_count = _counts(known, found.source, found.itemsets, n_jobs)
    held = (low <= true_count) & (true_count <= high)
    columns: dict[str, Any] = {"true_count": true_count, "low": low, "high": high, "held": held}
    shown_first: tuple[str, ...] = ("itemsets", "expected_support")
    if isinstance(found, Rules):
        n_antecedents = _counts(known, found.source, found.antecedents, n_jobs)
        with np.errstate(invalid="ignore"):
            columns = {"true_confidence": true_count / n_antecedents, **columns}
        shown_first = ("antecedents", "consequents", "confidence")
    heading = Heading(
        found._heading.noun,
        ("level", *found._heading.settings),
        notes=notes_on(lacking),
        shown=(*shown_first, *columns),
        share=("held", f"The {100 * level:g}% interval held the true count for"),
    )
    return found._with(columns, {"level": level}, heading)


def check_result(function: str, found: Any) -> None:
    """Raise unless the named function was given a result."""
    if not isinstance(found, Itemsets | Rules):
        raise TypeError(f"{function} takes Itemsets or Rules, not a {type(found).__name__}")


def check_level(level: Any) -> float:
    """Return an interval's level as a float, or raise."""
    if not 0 < (number := check_number("level", level)) < 1:
        raise ValueError(f"level is a probability between 0 and 1, such as 0.9, not {level!r}")
    return number


def support_intervals(found: Itemsets | Rules, level: float, n_jobs: int | None) -> np.ndarray:
    """Return the exact central interval of each row's support: low ends, and then high ends."""
    sets, places = found.itemsets.distinct()
    # The probabilistic support is the largest count that is reached with probability tau.
    name, taus = "probabilistic_support", ((1 + level) / 2, (1 - level) / 2)
    with Threads(thread_count(n_jobs)) as threads:
        backend = backend_of(found.source, threads)
        ends = [judge_sets(backend, sets, [name], "probabilistic", 1, tau)[name] for tau in taus]
    return np.array(ends)[:, places]


def _check_size(known: Database, source: Summary) -> None:
    """Raise unless the truth has all the transactions, but for any that may not exist."""
    may_lack = source.expected_n_transactions < source.n_transactions
    if len(known) > source.n_transactions or (len(known) < source.n_transactions and not may_lack):
        raise ValueError(
            f"truth has {len(known):,} transactions, but the scores have "
            f"{source.n_transactions:,}; for a labelled sample, use ufim.estimate"
        )


def _counts(known: Database, source: Summary, sets: Sets, n_jobs: int | None) -> np.ndarray:
    """Return how many of the true transactions hold each of the scores' sets."""
    sets, places = sets.distinct()
    itemsets = Itemsets(source, sets.offsets, sets.codes, {}, {})
    counts = evaluate(known, itemsets, measure="expected", n_jobs=n_jobs).expected_support
    return counts.round().astype(np.int64)[places]
