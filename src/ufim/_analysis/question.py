"""How itemsets are scored and tested: what `surprising` and `contrast` have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ufim._analysis.supports import SupportTable
from ufim._base.ragged import Codes, Floats
from ufim._base.threads import Threads
from ufim._stats.chance import largest_log_p
from ufim._stats.corrections import log_search_factor

LONGEST_TESTED = 20  # items: an itemset's test may need the supports of all its subsets
_TABLES_WORTH_A_THREAD = 5000


class Settings(NamedTuple):
    n_items: int  # among which the itemsets were sought
    alpha: float = 1.0
    by_lift: bool = False
    min_count: float = 0.0
    is_limit_auto: bool = True  # rather than a `max_itemsets` of the caller's
    n_searches: int = 1  # that share alpha


class Question(ABC):
    """Rows are ascending codes. A score is positive, and 0 stands for none."""

    shortest: int  # the fewest items that can be tested

    def __init__(self, table: SupportTable, settings: Settings) -> None:
        self.table = table  # of the supports that bound the scores
        self.settings, self.threads = settings, table.backend.threads

    def log_factor(self, length: int) -> float:
        """The logarithm of what a p-value is multiplied by."""
        factor = log_search_factor(self.settings.n_items, length, self.shortest)
        return factor + math.log(self.settings.n_searches)

    def log_level(self, length: int) -> float:
        """The largest log p-value that passes."""
        alpha = self.settings.alpha
        return math.log(alpha) - self.log_factor(length) if alpha < 1 else math.inf

    def limit_memory(self) -> None:
        self.table.limit_memory()

    def least_passing_support(self, length: int) -> int:
        """The least support in `table` with which an itemset this long, or longer, may pass."""
        level = self.log_level(max(length, self.shortest))
        if level == math.inf or self.table.strata is not None:
            return int(level < 0)
        # No table with a count of c has a p-value under 1 / C(n, c).
        n, count, log_least = self.table.backend.source.expected_n_transactions + 1, 0, 0.0
        while log_least > level and count < n / 2:
            count += 1
            log_least -= math.log((n - count + 1) / count)
        return count

    @abstractmethod
    def least_support(self, score: float) -> float:
        """The least support in `table` that allows this score, and the threshold."""

    @abstractmethod
    def rows_at_once(self, length: int) -> int:
        """The most rows that the methods below should be given."""

    @abstractmethod
    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        """Two rows: the scores, and the most that a proper superset's can be.

        Either may be 0 if it misses its bar, or if no such itemset can pass the test.
        """

    @abstractmethod
    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        """The log p-values; given a level, only numbers on the right side of it."""

    @abstractmethod
    def columns(self, rows: Codes) -> dict[str, Floats]:
        """A result's columns, but for the p-values."""

    def tested(self, rows: Codes) -> dict[str, Floats]:
        """All of a result's columns."""
        log_p = self.log_p(rows)
        return self.columns(rows) | p_values(log_p, self.log_factor(rows.shape[1]))

    def described(self, padded: Codes) -> dict[str, Floats]:
        """The same for rows of any lengths, padded with -1."""
        if not len(padded):
            return self.tested(np.empty((0, self.shortest), np.int32))
        result: dict[str, Floats] = {}
        for length, chosen in self.batches((padded >= 0).sum(axis=1)):
            for name, values in self.tested(padded[chosen, :length]).items():
                result.setdefault(name, np.empty(len(padded)))[chosen] = values
        return result

    def batches(self, lengths: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each length in turn, with the positions of as many such itemsets as suit one call."""
        for length in np.bincount(lengths).nonzero()[0].tolist():
            places, step = (lengths == length).nonzero()[0], self.rows_at_once(length)
            for start in range(0, len(places), step):
                self.limit_memory()
                yield length, places[start : start + step]


def log_p_values(
    supports: Floats,
    hits: Floats,
    parts: Codes,
    tests: Codes,
    level: float | None,
    threads: Threads,
) -> Floats:
    """`largest_log_p`, with the rows shared among the threads."""
    n_tables = len(parts) * len(tests) * supports.shape[1]
    n_chunks = 1 + min(n_tables // _TABLES_WORTH_A_THREAD, 4 * (threads.count - 1))
    test = partial(largest_log_p, supports, hits, tests=tests, flags=threads.flags, level=level)
    if n_chunks == 1:
        return test(parts)
    return np.concatenate(threads.map(test, np.array_split(parts, n_chunks)))


def check_length(length: int) -> None:
    if length > LONGEST_TESTED:
        raise ValueError(
            f"an itemset of {length} items is too long to test, since each way to split it counts; "
            f"the limit is max_len={LONGEST_TESTED}"
        )


def against_chance(counts: Floats, chances: Floats, n: float) -> dict[str, Floats]:
    lift = np.divide(counts, chances, out=np.full(len(counts), np.nan), where=chances > 0)
    return {"leverage": (counts - chances) / (n or 1), "lift": lift}


def p_values(log_p: Floats, log_factor: float | Floats) -> dict[str, Floats]:
    return {"p_value": np.exp(log_p), "adjusted_p_value": np.exp(np.minimum(log_p + log_factor, 0))}
