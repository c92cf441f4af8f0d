"""Seeded synthetic baskets, and the papers' two ways of making certain data uncertain."""

from typing import Any

import numpy as np
from numpy.random import RandomState  # whose stream is frozen, unlike that of a Generator

from ufim._base.ragged import expand
from ufim._data.arrays import from_matrix
from ufim._data.database import Database, as_database
from ufim._data.entries import BLOCK_CELLS, SparseEntries
from ufim._data.layout import Layout
from ufim._data.limits import check_size

__all__ = ["make_baskets", "with_beta", "with_gaussian"]

_LOWEST = 1e-4  # of the Gaussian probabilities
_KEPT_SHARE = 0.8  # of a pattern's items, in a basket
_BASKETS_AT_ONCE = 1 << 16  # what a seed gives depends on this


def make_baskets(
    n_transactions: int = 1000,
    n_items: int = 100,
    *,
    mean_length: float = 10,
    n_patterns: int = 50,
    pattern_length: float = 4,
    seed: int = 0,
) -> Database:
    """Generate certain baskets in which some items tend to occur together.

    A pool of random patterns (itemsets) is drawn, each with a popularity. A basket is the union
    of a few patterns, each of whose items is left out one time in five.

    Parameters
    ----------
    n_transactions, n_items : int
        The size. Items are the integers from 0; those in no pattern never occur.
    mean_length : float
        The mean number of items drawn for a basket. Overlaps make baskets somewhat shorter.
    n_patterns : int
        The size of the pool.
    pattern_length : float
        The mean number of items in a pattern, at least 1.
    seed : int
        The same seed gives the same database.
    """
    if n_transactions < 0 or mean_length < 0 or min(n_items, n_patterns, pattern_length) < 1:
        rule = "n_items, n_patterns and pattern_length must be at least 1"
        raise ValueError(f"{rule}, and n_transactions and mean_length at least 0")
    check_size(n_transactions, n_items, int(n_transactions * mean_length))
    random = RandomState(seed)
    lengths = 1 + random.poisson(pattern_length - 1, n_patterns)
    members = random.randint(0, n_items, lengths.sum(), np.int32)
    starts = lengths.cumsum() - lengths
    popularity = random.dirichlet(np.ones(n_patterns))
    patterns_per_basket = mean_length / (_KEPT_SHARE * (popularity @ lengths))
    sizes, contents = [np.zeros(1, np.int64)], [np.zeros(0, np.int32)]
    for start in range(0, n_transactions, _BASKETS_AT_ONCE):
        n_rows = min(_BASKETS_AT_ONCE, n_transactions - start)
        owners = np.repeat(np.arange(n_rows), random.poisson(patterns_per_basket, n_rows))
        chosen = random.choice(n_patterns, len(owners), p=popularity)
        _, at = expand(starts[chosen], lengths[chosen])
        kept = random.random_sample(len(at)) < _KEPT_SHARE
        sizes.append(np.bincount(owners.repeat(lengths[chosen])[kept], minlength=n_rows))
        contents.append(members[at[kept]])
    indices = np.concatenate(contents)
    certain = np.broadcast_to(1.0, len(indices))
    return Database.from_csr(np.concatenate(sizes).cumsum(), indices, certain, range(n_items))


def with_gaussian(
    data: Any,
    *,
    mean: tuple[float, float] = (0.87, 0.99),
    deviation: tuple[float, float] = (1 / 21, 1 / 12),
    seed: int = 0,
) -> Database:
    """Give each item that is present a Gaussian probability, as Calders et al. (2010) do.

    Absent items stay absent. Probabilities are clipped to [0.0001, 1].

    Parameters
    ----------
    data : Database, or what Database takes
        Certain transactions.
    mean, deviation : (low, high)
        Each entry's mean and standard deviation are drawn uniformly from these ranges.
    seed : int
        The same seed and data give the same database.
    """
    certain, random = _certain(data), RandomState(seed)
    drawn = np.empty(len(certain.data))
    for start in range(0, len(drawn), BLOCK_CELLS):
        part = drawn[start : start + BLOCK_CELLS]
        means = random.uniform(*mean, len(part))
        part[:] = random.normal(means, random.uniform(*deviation, len(part))).clip(_LOWEST, 1)
    entries = SparseEntries(certain.indptr, certain.indices, drawn)
    return Database._of(certain._transactions._replace(entries=entries))


def with_beta(data: Any, *, a: float = 5, b: float = 1, seed: int = 0) -> Database:
    """Give every item a probability in every transaction, as Tang and Peterson (2011) do.

    With r drawn from Beta(a, b), a present item gets r and an absent one 1 − r. The result is
    dense, so this suits data with few items. An item that never occurs stays absent.

    Parameters
    ----------
    data : Database, or what Database takes
        Certain transactions.
    a, b : float
        The distribution's parameters. The paper does not give its own.
    seed : int
        The same seed and data give the same database.
    """
    certain, random = _certain(data), RandomState(seed)
    n_rows, n_items = len(certain), certain.n_items
    occurs = np.zeros(n_items, bool)
    occurs[certain.indices] = True
    check_size(n_rows, n_items, n_rows * int(occurs.sum()))
    present = np.repeat(np.arange(n_rows), np.diff(certain.indptr)), certain.indices
    drawn = random.beta(a, b, (n_rows, n_items))
    of_present = drawn[present]
    np.subtract(1, drawn, out=drawn)
    drawn *= occurs
    drawn[present] = of_present
    entries = from_matrix(drawn, certain.items, Layout()).entries
    return Database._of(certain._transactions._replace(entries=entries))


def _certain(data: Any) -> Database:
    database = as_database(data)
    if database.data.min(initial=1) < 1:
        raise ValueError("the data has probabilities already; pass certain transactions")
    return database
