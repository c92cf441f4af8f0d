"""`Rules`, and their measures of interest.

The rules of a result share one list of sets, each with its expected support. A rule is three
positions in that list, so it takes 12 bytes. Every measure follows from the three supports, and is
computed when it is first asked for.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ufim._base.ragged import Floats
from ufim._base.threads import thread_count
from ufim._base.tolerances import TIE
from ufim._results.heading import Heading
from ufim._results.result import Result, frozen
from ufim._results.row import Rule
from ufim._results.sets import Sets

if TYPE_CHECKING:
    import pyarrow

    from ufim._results.predictions import Predictor

_TESTS = "min_confidence", "rule_tau", "min_improvement"
_SETTINGS = *_TESTS, "antecedents", "consequents", "max_consequent_len", "min_count", "max_len"


class Splits(NamedTuple):
    """Each rule's A ∪ C, A and C, as positions in a list of sets."""

    whole: np.ndarray
    antecedent: np.ndarray
    consequent: np.ndarray

    def take(self, selection: slice | np.ndarray) -> Splits:
        return Splits(*(numbers[selection] for numbers in self))


class Rules(Result[Rule]):
    """Association rules A → C, as `association_rules` returns them.

    They are selected, sorted, converted and written as `Itemsets` are, and iterating gives a
    `Rule` for each row. Each measure is an array, computed when it is first used. In their
    formulas, s(X) is the expected support of X over the number of transactions.

    Attributes
    ----------
    antecedents, consequents, itemsets : Sets
        The items of each A, C and A ∪ C. Frames and files leave the last out.
    probability : ndarray of float64
        The probability that each rule holds; only where `tau` was given.
    columns : dict of ndarray
        That and any other added columns. Each is an attribute too.
    parameters : dict
        The options in force.
    source : Database
        The data that was mined. A pickle keeps only its items and size.
    """

    _row_type = Rule
    _tuple_names = Rule._fields
    _set_names = ("antecedents", "consequents")
    _usual_names = tuple(name.replace("_support", " support") for name in Rule._fields)
    _usually_shown = (*_set_names, "support", "confidence", "lift", "conviction")
    _ranking, _spmf_names = "expected_support", (("CONF", "confidence"), ("LIFT", "lift"))

    def __init__(
        self, source: Any, sets: Sets, supports: Floats, splits: Splits, *args: Any, **kwargs: Any
    ) -> None:
        """Hold the sets, their expected supports and the rules. The rest is as for `Result`."""
        super().__init__(source, *args, **kwargs)
        self._sets, self._supports, self._splits = sets, supports, splits
        self.itemsets, self.antecedents, self.consequents = (sets.at(frozen(at)) for at in splits)

    @property
    def n_transactions(self) -> int:
        """The number of transactions that were mined."""
        return self.source.n_transactions

    @property
    def expected_support(self) -> np.ndarray:
        """The expected support of each A ∪ C, in transactions. Frames and files leave it out."""
        if (self.source.n_transactions, self.source.expected_n_transactions) == (None, 1):
            raise ValueError("a file of ufim 0.1 or 0.2 has supports only as shares: see support")
        return frozen(self._supports[self._splits.whole])

    @cached_property
    def support(self) -> np.ndarray:
        """s(A ∪ C)."""
        return frozen(self._shares(self._splits.whole))

    @cached_property
    def antecedent_support(self) -> np.ndarray:
        """s(A)."""
        return self._support_of_part(self._splits.antecedent)

    @cached_property
    def consequent_support(self) -> np.ndarray:
        """s(C)."""
        return self._support_of_part(self._splits.consequent)

    @cached_property
    def confidence(self) -> np.ndarray:
        """s(A ∪ C) / s(A), and NaN where new rows never have A."""
        return _ratio(self.support, self.antecedent_support)

    @cached_property
    def lift(self) -> np.ndarray:
        """confidence / s(C)."""
        return _ratio(self.confidence, self.consequent_support)

    @cached_property
    def representativity(self) -> np.ndarray:
        """The share of transactions with no missing value: always 1."""
        return frozen(np.ones(len(self)))

    @cached_property
    def leverage(self) -> np.ndarray:
        """s(A ∪ C) − s(A) s(C)."""
        return frozen(self.support - self.antecedent_support * self.consequent_support)

    @cached_property
    def conviction(self) -> np.ndarray:
        """(1 − s(C)) / (1 − confidence), and infinity where confidence is 1."""
        return _ratio(1 - self.consequent_support, 1 - self.confidence, np.inf)

    @cached_property
    def zhangs_metric(self) -> np.ndarray:
        """leverage / max(s(A ∪ C) (1 − s(A)), s(A) (s(C) − s(A ∪ C))), and 0 for 0 / 0."""
        both, a, c = self.support, self.antecedent_support, self.consequent_support
        return _ratio(both - a * c, np.maximum(both * (1 - a), a * (c - both)), 0.0)

    @cached_property
    def jaccard(self) -> np.ndarray:
        """s(A ∪ C) / (s(A) + s(C) − s(A ∪ C))."""
        either = self.antecedent_support + self.consequent_support - self.support
        return _ratio(self.support, either)

    @cached_property
    def certainty(self) -> np.ndarray:
        """(confidence − s(C)) / (1 − s(C)), and 0 where s(C) is 1."""
        return _ratio(self.confidence - self.consequent_support, 1 - self.consequent_support, 0.0)

    @cached_property
    def kulczynski(self) -> np.ndarray:
        """The mean of the confidences of A → C and C → A."""
        return frozen((self.confidence + _ratio(self.support, self.consequent_support)) / 2)

    def predict(self, data: Any, k: int | None = 5, *, n_jobs: int | None = -1) -> pyarrow.Table:
        """Return the `k` items that the rules most suggest for each new transaction, best first.

        An item's score is the probability that the transaction lacks it, times the largest
        p(A) × confidence among the rules A → C that have it in C. Scores of 0 are left out.

        Parameters
        ----------
        data, n_jobs
            As for `transform`.
        k : int or None, default 5
            None gives every item that has a score. Ties keep the order of ``source.items``.

        Returns
        -------
        pyarrow.Table
            `position` in the data, `id` (the position again, where the data has no ids), `item`,
            `score`, and the `antecedents` of a rule that gives this score.
        """
        return self._predictor.predict(data, self._detached, k, thread_count(n_jobs))

    @cached_property
    def _predictor(self) -> Predictor:
        from ufim._results.predictions import Predictor

        return Predictor(self._sets.at(np.concatenate(self._splits[1:])), self.confidence)

    def _shares(self, sets: np.ndarray) -> np.ndarray:
        return self._supports[sets] / (self.source.expected_n_transactions or 1)

    def _support_of_part(self, part: np.ndarray) -> np.ndarray:
        support = self._shares(part)
        # Sums that differ only by rounding must give a confidence of exactly 1.
        np.copyto(support, self.support, where=support * (1 - TIE) <= self.support)
        return frozen(support)

    def _sets_at(self, selection: slice | np.ndarray) -> tuple[Any, ...]:
        return self._sets, self._supports, self._splits.take(selection)

    def _usual_heading(self) -> Heading:
        return Heading("rule", _SETTINGS)


def _ratio(numerator: np.ndarray, denominator: np.ndarray, over_zero: float = np.nan) -> np.ndarray:
    with np.errstate(all="ignore"):
        ratio = numerator / denominator
    np.copyto(ratio, over_zero, where=denominator == 0)
    return frozen(ratio)
