"""Sums over row vectors, for each form of the data, against NumPy."""

from itertools import combinations

import numpy as np
import pytest
from ranking import Everything, assert_rows
from scipy import sparse

import ufim
from ufim._data.reducers import DenseFeatures
from ufim._data.vectors import columns_of, prefix_steps
from ufim.sklearn import ItemsetTransformer

N_ROWS = 4507  # several tiles, and a ragged last one
ITEMSETS = [s for k in (2, 3) for s in combinations(range(6), k)]
SHARES = {  # of the rows that have each item
    "float32": 0.9,
    "float64": 0.9,
    "full sparse rows": 0.5,
    "certain sparse rows": 0.4,  # which become bits
    "sparse rows": [0.5, 0.2, 0.1, 0.02, 0.004, 0],  # so that some prefixes are far the shorter
}


@pytest.fixture(params=SHARES)
def data(request):
    random = np.random.default_rng(0)
    matrix = random.random((N_ROWS, 6)) * (random.random((N_ROWS, 6)) < SHARES[request.param])
    if "certain" in request.param:
        matrix = np.ceil(matrix)
    if "sparse" in request.param:
        rows = [{item: p for item, p in enumerate(row) if p} for row in matrix.tolist()]
        return ufim.Database(rows, range(6), exclusive=False), matrix
    matrix = matrix.astype(request.param)
    return ufim.Database(matrix, exclusive=False), matrix.astype(float)


@pytest.mark.parametrize("n_strata", [3, 700])
@pytest.mark.parametrize("has_existence", [False, True])
def test_chance_is_summed_within_strata(data, n_strata, has_existence, tune):
    tune(PRODUCTS_WORTH_A_THREAD=1)
    (db, matrix), random = data, np.random.default_rng(1)
    strata, weights = random.integers(n_strata, size=N_ROWS), np.ones(N_ROWS)
    if has_existence:
        weights = random.choice([0, 0.5, 1], N_ROWS)
        db = ufim.Database(db, existence=weights)

    def sums(items):
        return np.bincount(strata, matrix[:, list(items)].prod(axis=1) * weights)

    def leverage(itemset):
        sizes = np.maximum(sums(()), 0.5)
        chance = max(sums([a]) @ (sums(set(itemset) - {a}) / sizes) for a in itemset)
        return (sums(itemset).sum() - chance) / weights.sum()

    tested = ufim.significance(ufim.evaluate(db, ITEMSETS), strata, n_jobs=3)
    np.testing.assert_allclose(tested.leverage, list(map(leverage, ITEMSETS)), atol=1e-14)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_features_are_the_products_in_each_row(data, is_sparse, tune):
    tune(PRODUCTS_WORTH_A_THREAD=1)
    db, matrix = data
    transformer = ItemsetTransformer(top_k=40, sparse_output=is_sparse, n_jobs=3)
    features = transformer.fit(np.full((9, 6), 0.9)).transform(db)
    products = np.column_stack([matrix[:, s].prod(axis=1) for s in transformer.itemsets_.itemsets])
    if is_sparse:
        assert features.nnz == sparse.csc_array(products).nnz
        features = features.toarray()
    np.testing.assert_allclose(features, products, rtol=1e-15)


def test_a_sweep_finds_what_examining_every_candidate_does(data, tune):
    (db, matrix), random = data, np.random.default_rng(3)
    strata = random.integers(2, size=N_ROWS)
    y = matrix[:, :3].prod(axis=1) > 0.01
    options = {"top_k": 9, "min_len": 3, "strata": strata, "n_jobs": 2}

    def findings():
        by_leverage = ufim.surprising(db, alpha=1, **options)
        return [list(x.itemsets) for x in (by_leverage, ufim.contrast(db, y, **options))]

    examined = findings()
    tune(FEWEST_SWEPT=1, ROUGH_ITEMSET=-1e9, HEADS_AT_ONCE=4)
    assert findings() == examined and all(examined)


def test_a_few_common_items_among_many_rare_ones_are_summed_alike():
    random = np.random.default_rng(4)
    matrix = random.random((N_ROWS, 80)) * (random.random((N_ROWS, 80)) < [0.7] * 8 + [0.01] * 72)
    db, strata = ufim.Database(sparse.csr_array(matrix)), random.integers(3, size=N_ROWS)
    y = random.random(N_ROWS) < 0.3
    options = {"top_k": 30, "alpha": 1, "max_len": 3, "min_len": 3}
    found = ufim.contrast(db, y, strata=strata, distinct=False, exclude=range(8, 80), **options)
    assert_rows(found, Everything.of_matrix(matrix[:, :8], strata).best(y, **options))


def test_row_weights_may_be_negative(data):
    (db, matrix), weights = data, np.random.default_rng(2).normal(size=N_ROWS)
    paths = np.int32([(*itemset, -1)[:3] for itemset in sorted(ITEMSETS)])
    out = np.zeros((len(paths), N_ROWS))
    columns = columns_of(db._transactions.entries, db.codes(range(6)), 6, weights=weights)
    steps = prefix_steps(paths, np.arange(len(paths), dtype=np.int64))
    columns.walk(steps, DenseFeatures(out))
    products = [matrix[:, s].prod(axis=1) * weights for s in sorted(ITEMSETS)]
    np.testing.assert_allclose(out, products, rtol=1e-14)
