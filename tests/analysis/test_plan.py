"""Whatever the plan picks, and wherever it gives up a shortcut, the answer is the same."""

import numpy as np
import pytest
from agreement import assert_same, sampled_seeds, streamed
from cases import constraints, mean_of_rank, medium_database, pick
from oracle import Twin, assert_rows

import ufim


def tall():
    return np.random.default_rng(0).random((40_000, 30), np.float32)


@pytest.mark.parametrize("measure", ["probabilistic", "normal"])
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("alike", ["no columns", "some columns", "columns within a pair"])
def test_tall_data_has_one_answer_by_every_route(alike, target, measure):
    scores = tall()[:, :10]
    halves = scores < 0.5
    if alike == "some columns":
        scores[:, :5] = halves[:, :1]
    if alike == "columns within a pair":
        scores[:, :2] = halves[:, :2] * 0.9
        both = halves[:, :2].all(axis=1, keepdims=True)
        scores[:, 2:6] = np.where(both, 1, halves[:, 2:6] * 0.9 + 0.1)
    db, options = ufim.Database(scores), {"min_support": 0.19, "target": target, "measure": measure}
    expected = ufim.mine(db, algorithm="apriori", **options)
    assert_same(ufim.mine(db, **options), expected)
    assert ufim.count(db, **options) == len(expected) > 0
    assert streamed(ufim.stream(db, **options)) == streamed([expected])


def test_tall_columns_that_are_alike_and_nearly_certain_make_one_closed_set():
    truth = tall() < 0.3
    truth[:, :22] = tall()[:, :1] < 0.5
    found = ufim.pfcim(np.where(truth, 1 - 1e-9, 1e-9), 0.2)
    assert list(found.itemsets) == [*zip(range(22, 30)), tuple(range(22))]


@pytest.mark.parametrize("min_len", [1, 3])
@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("p", [1, 1 - 1e-9])
def test_sifting_gives_way_where_frequent_sets_far_outnumber_the_answer(target, p, min_len, tune):
    tune(SHORTEST_ROUND=600, LONGEST_ROUND=600)  # so that only its size ends a batch
    matrix, seen = np.zeros((40, 61)), []
    matrix[:20, :60], matrix[20:, 60] = p, 0.9
    found = ufim.mine(matrix, min_count=5, target=target, min_len=min_len, progress=seen.append)
    assert list(found.itemsets) == [(60,), tuple(range(60))][min_len > 1 :]
    assert len(seen) < 12  # filling the sieve takes more batches than that


@pytest.mark.parametrize("seed", sampled_seeds(18))
def test_sifting_may_finish_or_give_way_or_overflow(seed, tune):
    tune(
        CERTAIN_SHARE_TO_SIFT={"closed": 2, "maximal": 2},
        FIRST_LOOK=4,
        LEAST_CLOSED_SHARE=[0, 8][seed % 2],
        HELD_WHEN_ALL_MUST_BE_MAXIMAL=20,
        MAXIMAL_SHARE_TO_GO_ON=[0, 2][seed % 2],
        MOST_SIFTED_BYTES=[10**9, 2000, 10**9][seed // 2 % 3],
    )
    random = np.random.default_rng(seed)
    values = pick(random, ["certain items", "few doubts", "likely", "round"])
    model = Twin(medium_database(random, "dense", values))
    for target in ("closed", "maximal"):
        question = {"min_count": int(mean_of_rank(model.matrix, 200)) + 1, "target": target}
        question |= constraints(random, model.n_items)
        found = ufim.mine(model.matrix, **question, n_jobs=pick(random, [1, 3]))
        assert_rows(found, model.answer(**question))
