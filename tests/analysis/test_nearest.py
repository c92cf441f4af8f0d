from itertools import combinations

import numpy as np
import pytest

import ufim
from ufim._analysis import nearest
from ufim._analysis.call import Call


def note(data, **options):
    with Call(data, None, min_count=1000, measure="expected", **options).running() as run:
        return " ".join(nearest.nearest_itemset(run.backend, run.query))


@pytest.mark.parametrize("seed", range(20))
def test_the_strongest_is_claimed_only_where_it_is_so(seed, monkeypatch):
    random = np.random.default_rng(seed)
    p = random.random((15, 9)) * (random.random((15, 9)) < 0.6) * random.random(9)
    length, include = 2 + seed % 3, [8] * (seed % 2)
    allowed = [c for c in combinations(range(1, 9), length) if set(include) <= set(c)]
    best = max(allowed, key=lambda codes: p[:, codes].prod(axis=1).sum())
    claim = f"length {length}, {{{', '.join(map(str, best))}}}, has expected support"
    assert claim in note(p, min_len=length, include=include, exclude=[0])
    monkeypatch.setattr(nearest, "_WIDEST", 2)
    narrow = note(p, min_len=length, include=include, exclude=[0])
    assert claim in narrow or "a short search" in narrow or not narrow


def test_where_there_is_none():
    assert note([["a"], ["b"]], min_len=2) == "No such itemset of 2 items can occur."
    assert note([["a"], ["b"]], min_len=3) == "No such itemset of 3 items can occur."
    assert note(ufim.Database([[0.5, 0.5]], exclusive=True), min_len=2).startswith("No such")
    assert note([["a"], ["b"]]) == ""
    assert note([["a"], ["b"]], include=["b"]).endswith("{b}, has expected support 1.")
