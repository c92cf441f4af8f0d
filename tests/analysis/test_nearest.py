"""What an empty result says came nearest."""

from itertools import combinations

import numpy as np
import pytest

import ufim


@pytest.fixture(autouse=True)
def a_busy_machine_has_time_too(tune):
    tune(SECONDS_TO_EXPLAIN=600)


def note(data, **options):
    found = ufim.mine(data, min_count=1000, **{"measure": "expected"} | options)
    assert len(found) == 0
    return " ".join(repr(found).split())


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
@pytest.mark.parametrize("seed", range(12))
def test_the_strongest_itemset_is_the_best_of_all_of_its_length(seed, algorithm):
    random = np.random.default_rng(seed)
    p = random.random((15, 9)) * (random.random((15, 9)) < 0.6) * random.random(9)
    length, include = 2 + seed % 3, [8] * (seed % 2)
    allowed = [c for c in combinations(range(1, 9), length) if set(include) <= set(c)]
    best = max(allowed, key=lambda codes: p[:, codes].prod(axis=1).sum())
    claim = f"length {length}, {{{', '.join(map(str, best))}}}, has expected support"
    assert claim in note(p, min_len=length, include=include, exclude=[0], algorithm=algorithm)


def test_where_there_is_none():
    assert "No such itemset of 2 items can occur." in note([["a"], ["b"]], min_len=2)
    assert "No such itemset of 3 items can occur." in note([["a"], ["b"]], min_len=3)
    assert "No such" in note(ufim.Database([[0.5, 0.5]], exclusive=True), min_len=2)
    assert "The strongest item, 'a'," in note([["a"], ["b"]])
    assert "{b}, has expected support 1." in note([["a"], ["b"]], include=["b"])


def test_the_support_is_that_of_the_measure():
    said = note(np.full((10, 2), 0.8), min_len=2, measure="probabilistic")
    assert f"probabilistic support {ufim.probabilistic_support([0.64] * 10)}." in said


def test_nothing_is_claimed_if_the_search_for_it_takes_too_long(tune):
    tune(SECONDS_TO_EXPLAIN=0)
    said = note(np.random.default_rng(0).uniform(0.8, 1, (900, 60)), min_len=20)
    assert "strongest" not in said
    assert "No such" not in said
