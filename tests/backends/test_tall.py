"""Tall, dense data, which is evaluated a tile of rows at a time."""

import numpy as np
import pytest

import ufim

N_ROWS = 9_001  # several tiles, and a ragged last one


@pytest.fixture(autouse=True)
def small_data_is_tall(tune):
    tune(TALL_ROWS=1, TALL_CELLS=1)


def scores(seed):
    """Columns of many variances, with zeros, ones, and whole tiles in which an item is absent."""
    random = np.random.default_rng(seed)
    matrix = random.random((N_ROWS, 8)) ** random.choice([0.02, 0.3, 1, 6], 8)
    matrix[random.random(matrix.shape) < 0.2] = 0
    matrix[random.random(matrix.shape) < 0.005] = 1
    matrix[2000:4200, seed % 8] = 0
    return matrix


def assert_same(found, expected):
    assert np.array_equal(found.offsets, expected.offsets)
    assert np.array_equal(found.codes, expected.codes)
    for name, column in expected.columns.items():
        np.testing.assert_allclose(found.columns[name], column, rtol=1e-12, atol=2e-10)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
@pytest.mark.parametrize("target", ["frequent", "closed"])
def test_tiles_give_the_depth_first_answer(seed, measure, target):
    db = ufim.Database(scores(seed))
    options = {
        "min_count": [3, 60, 400][seed % 3],
        "tau": [0.9, 0.2, 1e-9, 1 - 1e-9, 0.5, 1][seed],
        "measure": measure,
        "target": target,
    }
    expected = ufim.mine(db, algorithm="depth-first", **options)
    assert_same(ufim.mine(db, algorithm="apriori", n_jobs=1 + seed % 3, **options), expected)


@pytest.mark.parametrize("seed", range(3))
def test_evaluate_by_tiles_matches_a_plain_convolution(seed):
    matrix = scores(seed)
    itemsets = [(0,), (1, 2), (0, 3, 5), (0, 3, 6), (2, 4, 5, 6, 7)]
    min_count = round(matrix[:, [0, 3, 5]].prod(axis=1).sum())
    found = ufim.evaluate(matrix, itemsets, min_count=min_count, tau=0.9, n_jobs=2)
    for itemset, row in zip(itemsets, found, strict=True):
        mass = np.ones(1)
        for p in matrix[:, itemset].prod(axis=1):
            mass = np.convolve(mass, [1 - p, p])
        tails = np.cumsum(mass[::-1])[::-1]
        assert row.probabilistic_support == np.flatnonzero(tails >= 0.9)[-1]
        assert row.frequentness == pytest.approx(tails[min_count], abs=1e-10)
