"""Top-k where far more itemsets tie than could be held."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, islice

import numpy as np
import pytest
from cases import pick, seeds
from oracle import Twin, assert_rows

import ufim
from ufim._analysis import top_k
from ufim._analysis.ranking import BestItemsets


@pytest.fixture
def n_seen(monkeypatch):
    """How many itemsets each batch has handed over."""
    counts, add = [], BestItemsets.add

    def counting(best, levels):
        counts.append(sum(len(level.rows) for level in levels))
        add(best, levels)
        assert len(best) <= best._k

    monkeypatch.setattr(BestItemsets, "add", counting)
    return counts


@pytest.mark.parametrize("measure", ["probabilistic", "expected", "normal", "poisson"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_billions_of_certain_ties(measure, n_jobs, n_seen):
    found = ufim.mine([range(300)] * 5, top_k=10, min_len=5, measure=measure, n_jobs=n_jobs)
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))
    assert sum(n_seen) < 2000


def test_billions_of_uncertain_ties(n_seen):
    matrix = 1 - 1e-6 * np.random.default_rng(0).random((5, 300))
    found = ufim.pfim(matrix, top_k=10, min_len=5)
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))
    assert sum(n_seen) < 20_000


def test_billions_of_ties_on_an_executor():
    with ThreadPoolExecutor(2) as executor:
        found = ufim.pfim([range(300)] * 5, top_k=10, min_len=5, executor=executor)
    assert list(found.itemsets) == list(islice(combinations(range(300), 5), 10))


def test_a_vast_family_gives_its_shortest_itemsets(n_seen):
    truth = np.random.default_rng(0).random((50, 20_000)) < 0.3
    truth[:, 5000:13_000] = True
    found = ufim.pfim(truth, top_k=10_000)
    always = range(5000, 13_000)
    assert list(found.itemsets) == [*zip(always), *islice(combinations(always, 2), 2000)]
    assert sum(n_seen) < 200_000


@pytest.mark.parametrize("seed", seeds(20))
def test_ties_are_cut_as_the_oracle_cuts_them(seed, monkeypatch):
    monkeypatch.setattr(top_k, "_SMALLEST_BATCH", 1)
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
        found = ufim.mine(model.matrix, **question, n_jobs=pick(random, [1, 2]))
        assert_rows(found, model.answer(**question))
