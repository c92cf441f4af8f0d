"""Find the confident rules of itemsets, a consequent length at a time.

Moving an item from a rule's antecedent to its consequent never raises its confidence. So, as in
Agrawal and Srikant's ap-genrules, only confident rules are extended, and only by an item that a
sibling, a confident rule with the same parent, has moved. Sets are numbers in a `SetPool`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from ufim._backends.backend import Backend, expected_supports
from ufim._backends.plan import backend_of
from ufim._base.ragged import expand, offsets_of
from ufim._base.set_pool import SetPool
from ufim._base.threads import Threads
from ufim._results.itemsets import Itemsets, first_arrivals
from ufim._results.rules import TIE

_CODES_AT_ONCE = 1 << 19
_SAMPLES = 1024
_LOG_ODDS_AGAINST_ERROR = 35.0


class TooManyRulesError(ValueError):
    """There are more than `max_rules` rules."""


class _Block(NamedTuple):
    """Rules, each of which may next move an item of ``choices[start : start + n_choices]``."""

    whole: np.ndarray
    antecedent: np.ndarray
    consequent: np.ndarray
    choices: np.ndarray
    start: np.ndarray
    n_choices: np.ndarray


class RuleSearch:
    """One search for rules, and every set whose expected support it has needed."""

    def __init__(
        self, found: Itemsets, min_confidence: float, max_rules: float, threads: Threads
    ) -> None:
        self.pool = SetPool()
        self._source, self._threads = found.source, threads
        self._min_confidence = min_confidence
        self._max_rules = max_rules
        self._supports = bytearray()  # grows in place, which an array cannot

        self.pool.add(np.zeros(2, np.int64), np.zeros(0, np.int32))  # set 0 is the empty set
        self._supports += np.float64(found.source.expected_n_transactions).data
        self._roots = list(map(self._admit, found._batches()))

    def _admit(self, found: Itemsets) -> _Block:
        """Pool the itemsets that are new, and return each as a rule with an empty consequent."""
        n_known = len(self.pool)
        numbers = self.pool.add(found.offsets, found.codes)
        rows = first_arrivals(numbers, n_known)
        self._supports += found.expected_support[rows].data
        # An itemset that cannot occur has no rules: their confidence could be 0 / 0.
        rows = rows[found.expected_support[rows] > 0]
        whole, start = numbers[rows], found.offsets[rows]
        length = found.offsets[rows + 1] - start
        return _Block(whole, whole, np.zeros_like(whole), found.codes, start, length)

    @cached_property
    def _backend(self) -> Backend:
        return backend_of(self._source, self._threads)

    @property
    def supports(self) -> np.ndarray:
        """The expected support of each set in the pool, which cannot grow while this lives."""
        return np.frombuffer(self._supports)

    def run(self, max_consequent_len: float) -> list[np.ndarray]:
        """Return the numbers of each rule's whole itemset, antecedent and consequent."""
        columns = [bytearray(), bytearray(), bytearray()]
        n_rules = length = 0
        level = self._roots
        while level and length < max_consequent_len:
            if length == 1:
                self._refuse_if_hopeless(level, max_consequent_len)
            parents, level = level, []
            for block in parents:
                for children in self._extend(block):
                    level.append(children)
                    for column, numbers in zip(columns, children[:3], strict=True):
                        column += numbers.data
                    n_rules += len(children.whole)
                    if n_rules > self._max_rules:
                        self._refuse()
            length += 1
        return [np.frombuffer(column, np.int32) for column in columns]

    def _extend(self, block: _Block) -> Iterator[_Block]:
        """Yield the confident rules that have one more item in the consequent."""
        lengths = self._lengths(block.antecedent)
        counts = np.where(lengths > 1, block.n_choices, 0)
        work = np.cumsum(counts * lengths) // _CODES_AT_ONCE
        cuts = np.flatnonzero(work[1:] != work[:-1]) + 1
        for first, last in pairwise([0, *cuts.tolist(), len(counts)]):
            parent = np.repeat(np.arange(first, last), counts[first:last])
            _, positions = expand(block.start[first:last], counts[first:last])
            item = block.choices[positions]
            whole = block.whole[parent]
            antecedent = self._toggle(block.antecedent[parent], item)
            kept = np.flatnonzero(self._is_confident(whole, antecedent))
            if not len(kept):
                continue
            parent, item = parent[kept], item[kept]
            consequent = self._toggle(block.consequent[parent], item)
            after = np.arange(1, len(kept) + 1, dtype=np.int32)
            family_end = np.cumsum(np.bincount(parent - first), dtype=np.int32)[parent - first]
            yield _Block(whole[kept], antecedent[kept], consequent, item, after, family_end - after)

    def _is_confident(self, whole: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
        supports = self.supports
        return supports[whole] >= supports[antecedent] * (self._min_confidence * (1 - TIE))

    def _lengths(self, sets: np.ndarray) -> np.ndarray:
        offsets = self.pool.arrays()[0]
        return offsets[1:][sets] - offsets[sets]

    def _toggle(self, sets: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Take an item out of each set, or put it in, and ask the data about the new sets."""
        n_known = len(self.pool)
        toggled = self.pool.toggle(sets, items)
        if len(self.pool) > n_known:
            offsets, codes = self.pool.arrays()
            starts, lengths = offsets[n_known:-1], np.diff(offsets[n_known:])
            supports = np.empty(len(starts))
            for length in np.flatnonzero(np.bincount(lengths)):
                alike = np.flatnonzero(lengths == length)
                rows = codes[starts[alike, None] + np.arange(length)]
                supports[alike] = expected_supports(self._backend, rows)
            self._supports += supports.data
        return toggled

    def _refuse_if_hopeless(self, level: list[_Block], max_consequent_len: float) -> None:
        """Refuse, without listing them, rules that a random sample shows to be too many.

        `level` has the rules with one item as consequent. Where s items of an itemset can be that
        item, C(s, c) rules of consequent length c can be confident. Moving the s items in a random
        order samples them uniformly, for every c at once.
        """
        whole = np.concatenate([block.whole for block in level])
        items = np.concatenate([block.choices for block in level])
        sizes = np.bincount(whole)
        starts = offsets_of(sizes)
        n_of_size = np.bincount(sizes)
        ceilings = n_of_size * 2.0 ** np.minimum(np.arange(len(n_of_size)), 512)
        if ceilings.sum() <= self._max_rules:
            return
        random = np.random.default_rng(0)
        at_least = float(len(whole))
        worth_sampling = ceilings > max(self._max_rules / 100, 16 * _SAMPLES)
        for size in np.flatnonzero(worth_sampling)[::-1].tolist():
            chosen = random.choice(np.flatnonzero(sizes == size), _SAMPLES).astype(np.int32)
            moves = random.permuted(items[starts[chosen, None] + np.arange(size)], axis=1)
            alive, antecedent = np.arange(_SAMPLES), chosen
            for length in range(1, int(min(size - 1, max_consequent_len)) + 1):
                antecedent = self._toggle(antecedent, moves[alive, length - 1])
                confident = self._is_confident(chosen[alive], antecedent)
                alive, antecedent = alive[confident], antecedent[confident]
                # Chernoff: the true share is below this with probability under exp(-35).
                share = (
                    len(alive) - math.sqrt(2 * _LOG_ODDS_AGAINST_ERROR * len(alive))
                ) / _SAMPLES
                if share <= 0:
                    break
                if length > 1:
                    at_least += share * int(n_of_size[size]) * math.comb(size, length)
                if at_least > self._max_rules:
                    self._refuse()

    def _refuse(self) -> NoReturn:
        raise TooManyRulesError(
            f"there are more than {self._max_rules:,} rules: raise min_confidence, set "
            "max_consequent_len=1, mine fewer or shorter itemsets (top_k, max_len), "
            "or raise max_rules"
        )
