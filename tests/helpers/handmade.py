"""Results made without a miner, so that the way out is tested by itself."""

import tracemalloc
from contextlib import contextmanager
from itertools import combinations

import numpy as np

import ufim


def independent(p, items=None):
    return ufim.Database(np.asarray(p, float), items and list(items), exclusive=False)


def itemsets_of(db, sets, **parameters):
    """The given sets of codes, as if a miner had found them with these parameters."""
    measure = parameters.setdefault("measure", "probabilistic")
    labels = [[db.items[code] for code in codes] for codes in sets]
    found = ufim.evaluate(db, labels, min_count=1, measure=measure)
    parameters = {"target": "frequent", **parameters}
    return ufim.Itemsets(db, found.offsets, found.codes, found.columns, parameters)


@contextmanager
def within_megabytes(most):
    """Fail if the block's arrays ever take more, as a search that lists too many sets would."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most * 1e6
    finally:
        tracemalloc.stop()


def all_subsets(n_items, max_len=None):
    lengths = range(1, (max_len or n_items) + 1)
    return [codes for k in lengths for codes in combinations(range(n_items), k)]


def everything(items, max_len=None, **parameters):
    """Every itemset of some labels, in 12 random transactions."""
    p = np.random.default_rng(0).uniform(0.5, 1, (12, len(items)))
    return itemsets_of(independent(p, items), all_subsets(len(items), max_len), **parameters)


AWKWARD_LABELS = (
    "=1+1", "+1", "-1", "@SUM(A1)", "x;=2+2", "<b>", "$x$", "\x1b[31mred", "\x9b31m", "\u202eevil",
    "a,b", "a\tb", "a\nb", 'say "hi"', "back\\slash", " padded ", "", "NA", "007", "#SUP:", "==>",
    "café", "牛乳", "{x}",
)  # fmt: skip
