"""Closed and maximal sets level by level, where whole levels would be far too large."""

import numpy as np
import pytest
from agreement import MEASURES, alike_matrix, assert_same, random_options
from cases import pick, seeds

import ufim
from ufim._search import apriori, folding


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


@pytest.mark.parametrize("seed", seeds(150))
def test_folding_from_any_level_gives_the_depth_first_answer(seed, monkeypatch):
    random = np.random.default_rng(seed)
    matrix = alike_columns(random)
    db = with_any_model(random, matrix)
    options = random_options(random, *matrix.shape)
    options["target"] = "closed" if "top_k" in options else pick(random, ["closed", "maximal"])
    first = random.integers(1, 4)
    monkeypatch.setattr(folding, "_CELLS_PER_STEP", pick(random, [20, 2**20]))
    monkeypatch.setattr(folding, "_SHORTEST_TAIL_TO_LOOK_AHEAD", pick(random, [1, 3]))
    monkeypatch.setattr(
        apriori,
        "worth_folding",
        lambda query, _, level, *__: query.criterion.measure != "normal" and level.length >= first,
    )
    found = ufim.mine(db, algorithm="apriori", n_jobs=1 + seed % 2, **options)
    assert_same(found, ufim.mine(db, algorithm="depth-first", **options))


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize(
    "shape", ["identical", "three families", "nested", "alike only together", "near-certain"]
)
def test_alike_columns_need_few_candidates(shape, target):
    matrix, options = alike_matrix(shape), {"min_count": 60, "target": target}

    def check(progress):
        assert progress.itemsets < 200_000

    found = ufim.mine(matrix, algorithm="apriori", progress=check, **options)
    assert_same(found, ufim.mine(matrix, algorithm="depth-first", **options))
    assert np.diff(found.offsets).max() >= 36


@pytest.mark.parametrize("method", ["auto", "dp"])
@pytest.mark.parametrize("measure", MEASURES)
def test_hundreds_of_twins_count_as_one(measure, method):
    matrix = np.hstack(
        [alike_matrix("identical")[:, :3], np.tile(alike_matrix("identical")[:, 3:], 9)]
    )
    method = method if measure == "probabilistic" else "auto"
    options = {"min_count": 60, "target": "closed", "measure": measure, "method": method}

    def check(progress):
        assert progress.itemsets < 100

    found = ufim.mine(matrix, algorithm="apriori", progress=check, **options)
    assert_same(found, ufim.mine(matrix, algorithm="depth-first", **options))


def test_a_level_of_unwanted_itemsets_is_not_held_against_the_limit():
    matrix = np.full((20, 4), 0.999)
    assert len(ufim.mine(matrix, 0.5, target="maximal", algorithm="apriori", max_itemsets=1)) == 1
