"""Association rules and their measures of interest."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ufim._base.ragged import renumber
from ufim._results.result import Result, counted, frozen
from ufim._results.sets import Sets

# Expected supports this close, relatively, are equal: ties count.
TIE = 1e-12


class Rule(NamedTuple):
    """One row of `Rules`; `antecedents` and `consequents` are tuples of the data's own labels."""

    antecedents: tuple[Any, ...]
    consequents: tuple[Any, ...]
    antecedent_support: float
    consequent_support: float
    support: float
    confidence: float
    lift: float
    representativity: float
    leverage: float
    conviction: float
    zhangs_metric: float
    jaccard: float
    certainty: float
    kulczynski: float


class Rules(Result[Rule]):
    """Association rules A → C, as `association_rules` returns them.

    They are selected, sorted, converted and written as `Itemsets` are, and iterating gives a
    `Rule` for each row. Each measure is an array, computed when it is first used. In their
    formulas, s(X) is the expected support of X over the number of transactions.
    """

    _row_type = Rule
    _row_fields = Rule._fields
    _frame_fields = tuple(name.replace("_support", " support") for name in Rule._fields)
    _shown_fields = ("antecedents", "consequents", "support", "confidence", "lift", "conviction")

    def __init__(
        self,
        sets: Sets,
        supports: np.ndarray,
        whole: np.ndarray,
        antecedent: np.ndarray,
        consequent: np.ndarray,
        n_transactions: int,
        parameters: dict[str, Any],
    ) -> None:
        # A rule is three positions in `sets`, whose expected supports are `supports`.
        self._sets = sets
        self._supports = supports
        self._whole = whole
        self._antecedent = antecedent
        self._consequent = consequent
        self.n_transactions = n_transactions
        self.parameters = parameters

    def __reduce__(self) -> tuple[Any, ...]:
        rules = np.stack([self._whole, self._antecedent, self._consequent])
        used, rules = renumber(rules, len(self._sets))
        sets = self._sets.take(used)
        return Rules, (sets, self._supports[used], *rules, self.n_transactions, self.parameters)

    def __len__(self) -> int:
        return len(self._whole)

    @property
    def antecedents(self) -> Sets:
        """The items of each A."""
        return self._sets_at(self._antecedent)

    @property
    def consequents(self) -> Sets:
        """The items of each C."""
        return self._sets_at(self._consequent)

    @cached_property
    def support(self) -> np.ndarray:
        """s(A ∪ C)."""
        return frozen(self._supports[self._whole] / self.n_transactions)

    @cached_property
    def antecedent_support(self) -> np.ndarray:
        """s(A)."""
        return self._support_of_part(self._antecedent)

    @cached_property
    def consequent_support(self) -> np.ndarray:
        """s(C)."""
        return self._support_of_part(self._consequent)

    @cached_property
    def confidence(self) -> np.ndarray:
        """s(A ∪ C) / s(A)."""
        return _ratio(self.support, self.antecedent_support, 1.0)

    @cached_property
    def lift(self) -> np.ndarray:
        """confidence / s(C)."""
        return _ratio(self.confidence, self.consequent_support, math.inf)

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
        return _ratio(1 - self.consequent_support, 1 - self.confidence, math.inf)

    @cached_property
    def zhangs_metric(self) -> np.ndarray:
        """leverage / max(s(A ∪ C) (1 − s(A)), s(A) (s(C) − s(A ∪ C))), and 0 for 0 / 0."""
        both, a, c = self.support, self.antecedent_support, self.consequent_support
        return _ratio(self.leverage, np.maximum(both * (1 - a), a * (c - both)), 0.0)

    @cached_property
    def jaccard(self) -> np.ndarray:
        """s(A ∪ C) / (s(A) + s(C) − s(A ∪ C))."""
        either = self.antecedent_support + self.consequent_support - self.support
        return _ratio(self.support, either, 1.0)

    @cached_property
    def certainty(self) -> np.ndarray:
        """(confidence − s(C)) / (1 − s(C)), and 0 where s(C) is 1."""
        return _ratio(self.confidence - self.consequent_support, 1 - self.consequent_support, 0.0)

    @cached_property
    def kulczynski(self) -> np.ndarray:
        """The mean of the confidences of A → C and C → A."""
        return frozen((self.confidence + _ratio(self.support, self.consequent_support, 1.0)) / 2)

    def _sets_at(self, rows: np.ndarray) -> Sets:
        return Sets(self._sets.items, self._sets.offsets, self._sets.codes, frozen(rows))

    def _support_of_part(self, part: np.ndarray) -> np.ndarray:
        support = self._supports[part] / self.n_transactions
        # Sums that differ only by rounding must give a confidence of exactly 1.
        np.copyto(support, self.support, where=support * (1 - TIE) <= self.support)
        return frozen(support)

    def _take(self, selection: slice | np.ndarray) -> Rules:
        whole, antecedent, consequent = (
            rows[selection] for rows in (self._whole, self._antecedent, self._consequent)
        )
        n = self.n_transactions
        return Rules(self._sets, self._supports, whole, antecedent, consequent, n, self.parameters)

    def _spmf_fields(self) -> dict[str, np.ndarray]:
        return {"SUP": self._supports[self._whole], "CONF": self.confidence, "LIFT": self.lift}

    def _title(self) -> str:
        settings = self._describe("min_confidence", "max_consequent_len", "min_count")
        transactions = counted(self.n_transactions, "transaction")
        return f"{counted(len(self), 'rule')} in {transactions} ({settings})"


def _ratio(numerator: np.ndarray, denominator: np.ndarray, over_zero: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        ratio = numerator / denominator
    np.copyto(ratio, over_zero, where=denominator == 0)
    return frozen(ratio)
