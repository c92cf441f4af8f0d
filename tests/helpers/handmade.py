"""Results made without a miner, so that the way out is tested by itself."""

from itertools import combinations

import numpy as np

import ufim
from ufim._data.relations import Relations


class Matrix:
    """A source that holds a dense matrix, and counts the supports that it is asked for."""

    _relations = Relations()

    def __init__(self, p, items=None):
        self.p = np.asarray(p, float)
        self.n_transactions, n_items = self.p.shape
        self.items = tuple(range(n_items) if items is None else items)
        self.expected_n_transactions, self.n_asked = self.n_transactions, 0

    def _backend(self, threads, level_wise):
        return self

    def judge(self, rows, criterion, infrequent_too):
        assert rows.dtype == np.int32
        assert rows.flags.c_contiguous
        self.n_asked += len(rows)
        vectors = (self.p[:, row].prod(axis=1) for row in rows)
        return np.array([[v.sum(), v @ (1 - v)] for v in vectors])


def itemsets_of(source, sets, **parameters):
    """The given sets of codes, with their true expected supports and variances."""
    vectors = [source.p[:, list(codes)].prod(axis=1) for codes in sets]
    mean = np.array([v.sum() for v in vectors], float)
    columns = {
        "expected_support": mean,
        "variance": np.array([v @ (1 - v) for v in vectors], float),
    }
    if parameters.setdefault("measure", "probabilistic") != "expected":
        columns |= {
            "probabilistic_support": mean.astype(np.int64),
            "frequentness": np.ones(len(sets)),
        }
    offsets = np.cumsum([0, *map(len, sets)], dtype=np.int64)
    codes = np.array([code for codes in sets for code in codes], np.int32)
    return ufim.Itemsets(source, offsets, codes, columns, {"target": "frequent", **parameters})


def all_subsets(n_items, max_len=None):
    lengths = range(1, (max_len or n_items) + 1)
    return [codes for k in lengths for codes in combinations(range(n_items), k)]


def everything(items, max_len=None, **parameters):
    """Every itemset of some labels, in 12 random transactions."""
    p = np.random.default_rng(0).uniform(0.5, 1, (12, len(items)))
    return itemsets_of(Matrix(p, items), all_subsets(len(items), max_len), **parameters)


AWKWARD_LABELS = (
    "=1+1", "+1", "-1", "@SUM(A1)", "x;=2+2", "<b>", "$x$", "\x1b[31mred", "\x9b31m", "\u202eevil",
    "a,b", "a\tb", "a\nb", 'say "hi"', "back\\slash", " padded ", "", "NA", "007", "#SUP:", "==>",
    "café", "牛乳", "{x}",
)  # fmt: skip
