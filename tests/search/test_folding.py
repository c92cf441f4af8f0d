"""The level-wise search, where whole levels would be far too large."""

from itertools import combinations

import numpy as np
import pytest
from agreement import alike_matrix, assert_same, random_options, sampled_seeds, streamed
from cases import barely_normal_question, pick
from oracle import Exact, assert_rows

import ufim

CERTAIN_SHAPES = ["identical", "nested", "alike only together"]


def alike_columns(random, n_rows=None):
    """Columns that are copies, near-copies and supersets of each other, beside uncertain ones."""
    n_rows, n_items = n_rows or pick(random, [3, 12, 60, 400]), random.integers(5, 13)
    doubts = pick(random, [[1], [1, 1, 1, 0.5], [1, 1 - 1e-9], [1, 1 - 2**-53, 1e-200], [0.999]])
    patterns = random.random((n_rows, 4)) < random.uniform(0.4, 1.1, 4)
    matrix = patterns[:, random.integers(4, size=n_items)].astype(float)
    for column in matrix.T:
        kind = random.integers(5)
        if kind == 0:
            column[:] = np.maximum(column, patterns[:, 0])
        elif kind == 1:
            column[random.integers(n_rows)] = random.choice([0, *doubts])
        elif kind == 2:
            column *= random.choice(doubts, n_rows)
    return matrix


def with_any_model(random, matrix):
    n_rows, n_items = matrix.shape
    options = {"exclusive": False}
    if random.random() < 0.3:
        options["existence"] = random.choice([0, 0.5, 1, 1], n_rows)
    if random.random() < 0.3:
        matrix = np.column_stack([matrix, 1 - matrix[:, 0]])
        options["exclusive"] = [[0, n_items]]
    db = ufim.Database(matrix, **options)
    if random.random() < 0.3:
        db = db.with_hierarchy({1: "a", 2: "a", 3: "b", "a": "c", 4: "c"})
    return db


def few_are_held(progress):
    """Fail before a level has a million itemsets."""
    assert progress.itemsets < 1_000_000


def fold_early(random, tune):
    """Leave the levels at the first, or at a random size, and take steps of a random size."""
    tune(
        SKIPPED_WORTH_FOLDING=pick(random, [0, 0.1, 2]),
        LARGEST_LEVEL=pick(random, [10, 40, 100]),
        CELLS_PER_STEP=pick(random, [20, 2**20]),
        SHORTEST_TAIL_TO_LOOK_AHEAD=pick(random, [1, 3]),
        SMALLEST_BATCH=pick(random, [1, 32]),
    )


@pytest.mark.parametrize("seed", sampled_seeds(120))
def test_folding_from_any_level_gives_the_depth_first_answer(seed, tune):
    random = np.random.default_rng(seed)
    matrix = alike_columns(random)
    db = with_any_model(random, matrix)
    options = random_options(random, *matrix.shape)
    if "max_len" not in options and random.random() < 0.3:
        options["min_len"] = int(random.integers(3, 7))
    fold_early(random, tune)
    expected = ufim.mine(db, algorithm="depth-first", **options)
    assert_same(ufim.mine(db, algorithm="apriori", n_jobs=1 + seed % 2, **options), expected)
    assert ufim.count(db, algorithm="apriori", **options) == len(expected)
    batches = ufim.stream(db, algorithm="apriori", batch_size=500, **options)
    assert streamed(batches) == streamed([expected])


@pytest.mark.parametrize("seed", sampled_seeds(20))
def test_a_folded_top_k_keeps_the_normal_measures_rule_on_subsets(seed, tune):
    random = np.random.default_rng(seed)
    fold_early(random, tune)
    for _ in range(40):
        matrix, question = barely_normal_question(random)
        if "top_k" in question:
            found = ufim.mine(matrix, algorithm="apriori", **question)
            assert_rows(found, Exact(matrix).answer(**question))


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("shape", [*CERTAIN_SHAPES, "three families", "near-certain"])
def test_alike_columns_need_few_candidates(shape, target):
    matrix, options = alike_matrix(shape), {"min_count": 60, "target": target}
    found = ufim.mine(matrix, algorithm="apriori", progress=few_are_held, **options)
    assert_same(found, ufim.mine(matrix, algorithm="depth-first", **options))
    assert np.diff(found.offsets).max() >= 36


@pytest.mark.parametrize("shape", CERTAIN_SHAPES)
def test_billions_of_frequent_sets_are_counted_from_few_candidates(shape):
    matrix = alike_matrix(shape)
    count = ufim.count(matrix, min_count=60, algorithm="apriori")
    assert count == ufim.count(matrix, min_count=60, algorithm="depth-first") > 2**35


def test_a_few_long_itemsets_do_not_need_the_levels_below_them():
    found = ufim.mine(
        np.ones((5, 40)), min_count=2, min_len=39, algorithm="apriori", progress=few_are_held
    )
    assert list(found.itemsets) == [*combinations(range(40), 39), tuple(range(40))]


@pytest.mark.parametrize("measure", ["probabilistic", "expected", "poisson"])
def test_hundreds_of_identical_items_are_folded(measure):
    identical = alike_matrix("identical")
    matrix = np.hstack([identical[:, :3], np.tile(identical[:, 3:], 9)])
    options = {"min_count": 60, "target": "closed", "measure": measure}
    found = ufim.mine(matrix, algorithm="apriori", progress=few_are_held, **options)
    assert_same(found, ufim.mine(matrix, algorithm="depth-first", **options))


def test_a_level_of_unwanted_itemsets_is_not_held_against_the_limit():
    matrix = np.full((20, 4), 0.999)
    assert len(ufim.mine(matrix, 0.5, target="maximal", algorithm="apriori", max_itemsets=1)) == 1
