"""Fisher's test on whole tables, against whole-number arithmetic and SciPy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from shuffles import fisher

from ufim._base.runtime import ThreadFlags
from ufim._stats.chance import largest_log_p
from ufim._stats.corrections import adjusted_among


def log_p(count, totals, firsts, seconds, level=None):
    supports = np.zeros((4, 2 + 2 * len(totals) - (len(totals) == 1)))
    supports[:3, 2 : 2 + len(totals)], supports[3, 0] = (totals, firsts, seconds), count
    test = np.arange(4, dtype=np.int32)[np.newaxis]
    table = SimpleNamespace(values=supports)
    tester = SimpleNamespace(supports=table, hits=table, sign=1, shared_error=0, is_binary=False)
    return largest_log_p(tester, test, test, level, ThreadFlags())[0]


def random_tables(random):
    n_strata = random.choice([1, 1, 2, 5, 30])
    totals = random.random(n_strata) * random.choice([2, 10, 400 / n_strata])
    firsts, seconds = random.random((2, n_strata)) ** random.choice([0.1, 1, 6]) * totals
    totals, firsts, seconds = np.round([totals, firsts, seconds])
    least, most = np.maximum(firsts + seconds - totals, 0).sum(), np.minimum(firsts, seconds).sum()
    return (
        round(least + (most - least) * random.choice([1, random.random()])),
        totals,
        firsts,
        seconds,
    )


def test_tails_keep_their_relative_accuracy_and_the_quick_bounds_agree():
    random, smallest = np.random.default_rng(0), 0
    for _ in range(600):
        tables = random_tables(random)
        expected = math.log(fisher(*tables))
        assert log_p(*tables) == pytest.approx(expected, abs=1e-11)
        assert log_p(*tables, expected + 1e-6) <= expected + 1e-6
        assert log_p(*tables, expected - 1e-6) > expected - 1e-6
        smallest = min(smallest, expected)
    assert smallest < -100


@pytest.mark.parametrize("z", [-3, 0, 2, 30])
def test_tables_of_millions(z):
    stats = pytest.importorskip("scipy.stats")
    n, a, b = 6_000_000, 2_000_000, 300_000
    count = round(a * b / n + z * stats.hypergeom.std(n, a, b))
    above = np.arange(count, count + 4000, dtype=object)
    rises = (a - above) * (b - above) / ((above + 1) * (n - a - b + above + 1))
    ratio = math.fsum(np.cumprod([1.0, *rises]))
    alone = log_p(count, [n], [a], [b])
    assert alone == pytest.approx(
        stats.hypergeom.logpmf(count, n, a, b) + math.log(ratio), abs=1e-7
    )
    assert log_p(count + 1, [n, 5], [a, 1], [b, 5]) == pytest.approx(alone, abs=1e-10)


def test_a_p_value_beyond_the_range_of_doubles_keeps_its_logarithm():
    expected = -math.log(math.comb(1200, 600))
    assert log_p(600, [1200], [600], [600]) == pytest.approx(expected)
    assert log_p(600, [600] * 2, [300] * 2, [300] * 2) == pytest.approx(
        -2 * math.log(math.comb(600, 300))
    )


def test_corrections_among_the_rows():
    p_values = np.array([0.04, 0.01, 0.03, 0.005, 0.6])
    assert adjusted_among(p_values, "bonferroni") == pytest.approx([0.2, 0.05, 0.15, 0.025, 1])
    assert adjusted_among(p_values, "holm") == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])
    assert adjusted_among(p_values, "bh") == pytest.approx([0.05, 0.025, 0.05, 0.025, 0.6])
