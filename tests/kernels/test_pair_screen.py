"""The screens may only drop candidates that are under the floor, however close they come."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from agreement import sampled_seeds
from scipy.sparse import csr_array

import ufim
from ufim._base.threads import Threads
from ufim._search.roots import ItemTotals, screen_pairs

STEP = 1 / 2048  # between the values that the screen rounds to
DTYPES = [np.float32, np.float64]


def hostile(kind, shape, dtype, random):
    """Columns on which rounding up gains least, sums are largest, or Cauchy-Schwarz is tight."""
    if kind == "just under a step":
        return np.nextafter((random.integers(1, 2049, shape) * STEP).astype(dtype), dtype(0))
    if kind == "on a step":
        return (random.integers(0, 2049, shape) * STEP).astype(dtype)
    if kind == "nearly all ones":
        return np.where(
            random.random(shape) < 0.001, 0.5, 1 - STEP / 4 * (np.arange(shape[1]) == 0)
        ).astype(dtype)
    if kind == "proportional":  # by powers of two, and so exactly
        return (random.random((shape[0], 1)) * 0.5 ** (np.arange(shape[1]) % 3)).astype(dtype)
    tiniest = 1e-42 if dtype is np.float32 else 1e-140
    return (random.random(shape) * tiniest).astype(dtype)


KINDS = ["just under a step", "on a step", "nearly all ones", "proportional", "tiny"]


def pair_means(scores, weights):
    columns = scores.T.astype(float)
    pairs = combinations(range(len(columns)), 2)
    return {(a, b): math.fsum(weights * columns[a] * columns[b]) for a, b in pairs}


@pytest.mark.parametrize(
    "n_rows", [32, 993, *(pytest.param(n, marks=pytest.mark.sweep) for n in (991, 992, 2100))]
)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_bounds_are_above_the_exact_means_and_near_them(kind, dtype, n_rows):
    scores = hostile(kind, (n_rows, 23), dtype, np.random.default_rng(n_rows))
    with Threads(2) as threads:
        order = np.arange(23, dtype=np.int32)
        root = ItemTotals(ufim.Database(scores), threads).root(order, 23)
        screen_pairs(root, 0, threads, witnesses=True)
    for a, b in [(1, 0), (22, 21), (3, 22), (9, 4)]:
        columns = scores[:, [a, b]].astype(float)
        exact = sum(Fraction(x) * Fraction(y) for x, y in columns.tolist())
        assert exact < root.pair_bounds[a, b]
        assert root.pair_bounds[a, b] <= np.prod(columns + STEP, axis=1).sum() * (1 + 1e-12)


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_pair_that_ties_with_the_threshold_is_kept(kind, dtype, is_weighted, algorithm):
    random = np.random.default_rng(1)
    scores = hostile(kind, (1001, 23), dtype, random)
    weights = random.random(1001) * (random.random(1001) < 0.9) if is_weighted else np.ones(1001)
    db = ufim.Database(scores, existence=weights if is_weighted else None, exclusive=False)
    means = pair_means(scores, weights)
    ranked = sorted(means.values())
    for tie in (ranked[0], ranked[100], ranked[-1]):
        for threshold in (tie, tie * (1 + 1e-11)):
            found = ufim.mine(
                db,
                min_count=threshold,
                measure="expected",
                min_len=2,
                max_len=2,
                algorithm=algorithm,
            )
            least = threshold * (1 - 1e-12)
            assert set(found.itemsets) == {pair for pair, mean in means.items() if mean >= least}


def clustered(n_rows, n_items, dtype, seed=0):
    random = np.random.default_rng(seed)
    loadings = 2 * random.normal(size=(8, n_items)) * (random.random((8, n_items)) < 0.25)
    logits = random.normal(size=(n_rows, 8)) @ loadings - 2
    return (1 / (1 + np.exp(-logits))).astype(dtype)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "shape",
    [(70, 1500), (1500, 300), pytest.param((33_000, 100), marks=pytest.mark.sweep)],
    ids=str,
)
def test_pairs_in_many_blocks_are_those_of_a_matrix_product(shape, n_jobs):
    scores = clustered(*shape, np.float32)
    means = np.triu(scores.T.astype(float) @ scores.astype(float), 1)
    threshold = np.sort(means.ravel())[-400:-398].mean()
    expected = set(map(tuple, np.argwhere(means >= threshold).tolist()))
    options = {"measure": "expected", "min_len": 2, "max_len": 2, "n_jobs": n_jobs}
    for algorithm in ("depth-first", "apriori"):
        found = ufim.mine(scores, min_count=threshold, algorithm=algorithm, **options)
        assert set(found.itemsets) == expected
    assert set(ufim.mine(scores, top_k=399, **options).itemsets) == expected


def by_levels(scores, weights, threshold, groups):
    """Every itemset that reaches an expected support, with no screen of any kind."""
    columns, found = scores.T.astype(float), {}
    level = {(): weights}
    while level:
        level = {
            (*itemset, item): product * columns[item]
            for itemset, product in level.items()
            for item in np.flatnonzero(columns @ product >= threshold).tolist()
            if item > max(itemset, default=-1)
            and not any(item in group and set(itemset) & set(group) for group in groups)
        }
        found |= {itemset: product.sum() for itemset, product in level.items()}
    return found


@pytest.mark.parametrize("seed", sampled_seeds(6, 3))
def test_long_tails_below_the_root_with_weights_rivals_and_witnesses(seed):
    random, grade = np.random.default_rng(seed), seed % 6  # a higher grade is sparser
    scores = clustered(150, 140, DTYPES[seed % 2], seed)
    scores[random.random(scores.shape) < 0.05 * grade] = 0
    scores[:, 10] = scores[:, 11] > 0  # so that sets with 11 and without 10 are not closed
    scores[:, :2] /= 2
    weights = random.random(150) ** 0.1 * (random.random(150) < (0.4 if grade == 2 else 0.95))
    threshold = weights.sum() * (0.11 - 0.012 * grade)
    means = by_levels(scores, weights, threshold, [(0, 1)])
    assert max(map(len, means)) >= 4
    extended = {itemset[:i] + itemset[i + 1 :] for itemset in means for i in range(len(itemset))}
    tied = {
        subset
        for itemset, mean in means.items()
        for subset in combinations(itemset, len(itemset) - 1)
        if subset and mean >= means[subset] * (1 - 1e-12)
    }
    commonest = int((weights @ scores).argmax())
    for data in (scores, csr_array(scores)):
        db = ufim.Database(data, existence=weights, exclusive=[(0, 1)])

        def mined(db=db, **options):
            found = ufim.mine(db, min_count=threshold, measure="expected", n_jobs=2, **options)
            return dict(zip(found.itemsets, found.expected_support, strict=True))

        assert mined() == pytest.approx(means, rel=1e-12)
        assert mined(target="maximal").keys() == means.keys() - extended
        assert mined(target="closed").keys() == means.keys() - tied
        assert mined(include=[commonest]).keys() == {key for key in means if commonest in key}


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tie_is_kept_where_the_bound_by_siblings_is_an_equality(dtype, n_jobs):
    random = np.random.default_rng(0)
    scores = np.ones((403, 9), dtype)
    for doubted in random.integers(9, size=(2, 403)):  # no row doubts three items
        scores[np.arange(403), doubted] = random.random(403)
    weights = random.random(403)
    db = ufim.Database(scores, existence=weights)
    means = by_levels(scores, weights, 1e-9, [])
    for tie in sorted(means.values())[:400:20]:
        found = ufim.mine(db, min_count=tie, measure="expected", n_jobs=n_jobs)
        assert set(found.itemsets) == {key for key in means if means[key] >= tie * (1 - 1e-12)}
