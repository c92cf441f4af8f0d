"""Top-k where far more itemsets tie than could be held."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, islice

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import pick
from oracle import Twin, assert_rows

import ufim


@pytest.fixture
def at_most(tune):
    """Make a progress callback that fails if a search for k itemsets takes over n batches."""
    tune(SHORTEST_ROUND=600, LONGEST_ROUND=600)  # so that only its size ends a batch

    def callback_for(n_batches, k):
        seen = []

        def check(progress):
            seen.append(progress)
            assert progress.itemsets <= k
            assert len(seen) <= n_batches

        return check

    return callback_for


@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
@pytest.mark.parametrize("how", [{"n_jobs": 1}, {"n_jobs": 3}, {"algorithm": "apriori"}])
def test_billions_of_certain_ties(measure, how, at_most):
    found = ufim.mine(
        [range(300)] * 5, top_k=10, min_len=5, measure=measure, progress=at_most(100, 10), **how
    )
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))


def test_billions_of_uncertain_ties(at_most):
    matrix = 1 - 1e-6 * np.random.default_rng(0).random((5, 300))
    found = ufim.pfim(matrix, top_k=10, min_len=5, progress=at_most(600, 10))
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))


@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
@pytest.mark.parametrize("target", ["frequent", "closed"])
def test_billions_of_ties_below_itemsets_that_do_not_tie(measure, target, at_most):
    options = {"measure": measure, "target": target, "progress": at_most(600, 10)}
    found = ufim.mine(np.full((100, 80), 0.9), top_k=10, min_len=7, **options)
    assert list(found.itemsets) == list(islice(combinations(range(80), 7), 10))


def test_ties_whose_means_favour_the_last_items(at_most):
    found = ufim.pfim(
        np.full((100, 50), 0.9) + 1e-9 * np.arange(50),
        top_k=10,
        min_len=9,
        progress=at_most(6000, 10),
    )
    assert list(found.itemsets) == list(islice(combinations(range(50), 9), 10))


def test_single_items_cut_the_longer_itemsets_that_tie_with_them(at_most):
    matrix = 1 - 1e-4 * np.random.default_rng(0).random((50, 5000))
    assert list(ufim.pfim(matrix, top_k=3000, progress=at_most(30, 3000)).itemsets) == [
        *zip(range(3000))
    ]


def test_billions_of_ties_among_exclusive_groups():
    db = ufim.Database(np.full((10_000, 60), 0.5), exclusive=np.arange(60).reshape(-1, 2).tolist())
    found = ufim.pfim(db, top_k=10, min_len=7)
    assert list(found.itemsets) == [(0, 2, 4, 6, 8, 10, last) for last in range(12, 22)]


def test_closed_ties_that_are_all_long():
    # Every transaction holds 35 items with probability 0.9003, and 36 with 0.8976.
    found = ufim.pfcim(np.full((100, 60), 1 - 3e-5), top_k=10)
    assert list(found.itemsets) == list(islice(combinations(range(60), 35), 10))


def test_billions_of_itemsets_that_just_miss_the_threshold(tune):
    tune(SECONDS_TO_EXPLAIN=0)
    matrix = np.full((100, 80), 0.9)
    support = ufim.probabilistic_support(np.full(100, 0.9**9))
    assert len(ufim.pfim(matrix, min_count=support + 1, min_len=9)) == 0


@pytest.mark.parametrize("seed", sampled_seeds(30))
def test_bounds_on_alike_columns_lose_no_tie(seed, tune):
    tune(SMALLEST_BATCH=1)
    random = np.random.default_rng(seed)
    rows = pick(random, [1, 1 - 1e-3 * random.random((30, 1)), random.random((30, 1)) < 0.9])
    levels = random.choice(pick(random, [[0.9], [0.9, 0.95], [0.999], [0.998, 0.999, 1]]), 7)
    jitter = 1 - pick(random, [0, 1e-6, 1e-3, 1e-2]) * random.random((30, 7))
    model = Twin(rows * levels * jitter)
    for _ in range(6):
        question = {
            "top_k": pick(random, [1, 3, 10, 40]),
            "min_len": int(random.integers(1, 6)),
            "tau": pick(random, [0.9, 0.9, 0.5, 0.1, 0.999]),
            "measure": pick(random, ["probabilistic"] * 2 + ["expected", "normal", "poisson"]),
            "target": pick(random, ["frequent", "closed"]),
        }
        assert_rows(ufim.mine(model.matrix, **question), model.answer(**question))


def test_the_commonest_columns_need_not_make_the_best_itemsets():
    """Beside item 0, items 1 and 2 are the commonest, but are likely in different rows."""
    scores = np.array([[0.7, 0.99, 0.4, 0.99, 0.99], [0.7, 0.4, 0.99, 0.35, 0.35], [0, 1, 1, 1, 1]])
    question = {"min_count": 1, "min_len": 3, "tau": 0.6}
    found = ufim.mine(scores, **question)
    assert (0, 3, 4) in found
    assert_rows(found, Twin(scores).answer(**question))


def test_billions_of_ties_on_an_executor():
    with ThreadPoolExecutor(2) as executor:
        found = ufim.pfim([range(300)] * 5, top_k=10, min_len=5, executor=executor)
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))


def test_a_vast_family_gives_its_shortest_itemsets(at_most):
    truth = np.random.default_rng(0).random((50, 20_000)) < 0.3
    truth[:, 5000:13_000] = True
    found = ufim.pfim(truth, top_k=10_000, progress=at_most(80, 10_000))
    always = range(5000, 13_000)
    assert list(found.itemsets) == [*zip(always), *islice(combinations(always, 2), 2000)]


@pytest.mark.parametrize("seed", sampled_seeds(20))
def test_ties_are_cut_as_the_oracle_cuts_them(seed, tune):
    tune(SMALLEST_BATCH=1)
    random = np.random.default_rng(seed)
    patterns = random.random((6, 4)) < 0.8
    values = pick(random, [[1], [1, 1, 1, 0.5], [1, 1 - 1e-4]])
    model = Twin(patterns[:, random.integers(4, size=9)] * random.choice(values, 9))
    for _ in range(8):
        question = {
            "top_k": pick(random, [1, 3, 10, 40]),
            "min_len": int(random.integers(1, 6)),
            "measure": pick(random, ["probabilistic", "expected"]),
            "target": pick(random, ["frequent", "frequent", "closed"]),
            "include": pick(random, [(), (), (4,)]),
        }
        how = pick(random, [{"n_jobs": 1}, {"n_jobs": 2}, {"algorithm": "apriori"}])
        found = ufim.mine(model.matrix, **question, **how)
        assert_rows(found, model.answer(**question))


@pytest.mark.parametrize("seed", sampled_seeds(60))
def test_closed_sets_are_sifted_from_the_best_frequent_ones_or_sought_directly(seed, tune):
    """Few values make many ties, and certain columns make sets that are not closed."""
    random = np.random.default_rng(seed)
    tune(
        SMALLEST_BATCH=1,
        HELD_PER_K=pick(random, [1, 3]),
        MOST_SIFTED_PER_K=pick(random, [2, 50]),
        LEAST_K_FOR_A_PILOT=pick(random, [20, 400]),
    )
    shape = pick(random, [6, 25, 200]), 8
    matrix = random.choice(pick(random, [[0, 0.9], [0.5, 0.99, 1], [0, 0.3, 0.7, 0.95]]), shape)
    matrix[:, : pick(random, [0, 1, 3])] = random.random((shape[0], 1)) < 0.9
    model = Twin(matrix)
    for top_k in (1, 4, 15, 60, 300):
        question = {
            "top_k": top_k,
            "target": "closed",
            "min_len": pick(random, [1, 1, 2]),
            "max_len": pick(random, [None, None, 2, 3]),
            "measure": pick(random, ["probabilistic", "probabilistic", "expected", "poisson"]),
            "include": pick(random, [(), (), (4,)]),
        }
        found = ufim.mine(matrix, **question, n_jobs=pick(random, [1, 2]))
        assert_rows(found, model.answer(**question))
