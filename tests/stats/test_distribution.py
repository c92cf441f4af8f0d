import math
from fractions import Fraction

import numpy as np
import pytest
from cases import TAUS, VALUES, seeds, vector
from oracle import Exact, both_tails, convolve, quantile

import ufim

KINDS = [*VALUES, "constant"]


@pytest.mark.parametrize("seed", seeds(30))
def test_distributions_are_accurate_relative_to_their_size(seed):
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[seed % len(KINDS)], int(10 ** random.uniform(0, 3.7)))
    mass = convolve(p, negligible=0)
    at_least, below = both_tails(mass)
    got = ufim.support_distribution(p)
    assert got.min() >= 0
    np.testing.assert_allclose(got, mass.astype(float), rtol=1e-9, atol=1e-305)
    last = np.flatnonzero(at_least > 1e-300)[-1]
    near = (p.sum() + np.arange(-8, 9) * math.sqrt(p @ (1 - p)) / 2).clip(0, len(p))
    for count in {0, *near.astype(int), *np.linspace(p.sum(), last + 1, 15).astype(int)}:
        wanted = pytest.approx(float(at_least[count]), rel=1e-9, abs=1e-309)
        assert ufim.frequentness(p, count) == wanted
    for tau in {*TAUS, 1e-100, 1e-280} - {1}:
        assert ufim.probabilistic_support(p, tau) == quantile(at_least, below, tau)
    assert ufim.probabilistic_support(p, 1) == (p == 1).sum()


def test_each_row_of_a_matrix_is_a_vector():
    matrix = np.random.default_rng(0).random((9, 5)).round(1)
    model = Exact(matrix)
    columns = [(item,) for item in range(5)]
    tails = [model.frequentness(column, "probabilistic", 4) for column in columns]
    assert ufim.frequentness(matrix.T, 4) == pytest.approx(tails)
    supports = [model.probabilistic_support(column, 0.8) for column in columns]
    assert ufim.probabilistic_support(matrix.T, 0.8).tolist() == supports
    rows = [ufim.support_distribution(row) for row in matrix.T]
    assert np.array_equal(ufim.support_distribution(matrix.T), rows)


def test_a_far_tail_of_fair_coins():
    exact = Fraction(sum(math.comb(200, i) for i in range(180, 201)), 2**200)
    assert ufim.frequentness([0.5] * 200, 180) == pytest.approx(float(exact), rel=1e-12, abs=0)
    assert ufim.frequentness([0.5] * 990, 990) == pytest.approx(2.0**-990, rel=1e-12, abs=0)


def test_a_million_fair_coins_tie_at_their_median():
    p = np.full(1_000_001, 0.5)
    assert ufim.probabilistic_support(p, 0.5) == 500_001
    assert ufim.probabilistic_support(p, 0.5 + 1e-9) == 500_000
    assert ufim.frequentness(p, 500_001) == pytest.approx(0.5, abs=1e-10)


def test_no_events():
    assert ufim.frequentness([], 0) == 1
    assert ufim.frequentness([], 1) == ufim.frequentness([1, 1], 10**30) == 0
    assert ufim.probabilistic_support([]) == 0
    assert ufim.support_distribution([]).tolist() == [1]
    assert ufim.support_distribution(np.empty((0, 3))).shape == (0, 4)
    assert ufim.probabilistic_support(np.empty((2, 0))).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("p", "error", "message"),
    [
        ([0.5, 1.5], ValueError, r"p\[1\] is 1.5"),
        ([[0.5], [-0.1]], ValueError, r"p\[1, 0\] is -0.1"),
        ([math.nan], ValueError, r"p\[0\] is nan"),
        (np.ma.array([0.5, 0.9], mask=[0, 1]), ValueError, r"p\[1\] is masked"),
        (np.ma.masked_equal([[0.5, 0.2], [0.9, 0.1]], 0.9), ValueError, r"p\[1, 0\] is masked"),
        ([[0.5, 0.5], np.ma.array([0.5, 0.9], mask=[0, 1])], ValueError, r"p\[1, 1\] is masked"),
        ([(0.5, np.ma.masked)], ValueError, r"p\[0, 1\] is masked"),
        (0.5, ValueError, "vector or a matrix"),
        (["a"], TypeError, "real numbers"),
        ([0.5j], TypeError, "real numbers"),
    ],
)
def test_bad_probabilities_are_named(p, error, message):
    for function in (ufim.probabilistic_support, ufim.support_distribution):
        with pytest.raises(error, match=message):
            function(p)
    with pytest.raises(error, match=message):
        ufim.frequentness(p, 1)


def test_a_mask_that_hides_nothing_is_harmless():
    p = np.ma.array([0.5, 0.5], mask=False)
    assert ufim.frequentness(p, 2) == ufim.frequentness([p], 2)[0] == 0.25


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_short_tau_ties_with_its_own_value_and_with_its_decimal(kind):
    for decimal in (np.arange(1, 100) / 100).tolist():
        p = kind(decimal)
        assert ufim.probabilistic_support([p], p) == ufim.probabilistic_support([decimal], p) == 1


def test_bad_thresholds_are_named():
    with pytest.raises(ValueError, match="min_count"):
        ufim.frequentness([0.5], 0.5)
    with pytest.raises(ValueError, match="tau"):
        ufim.probabilistic_support([0.5], 90)


@pytest.mark.parametrize("tau", [0.5 - 1e-12, 0.5, 0.5 + 1e-12])
def test_a_tau_beside_one_half_ties_with_it(tau):
    assert ufim.probabilistic_support([0.5] * 1001, tau) == 501  # P(S >= 501) is exactly 1/2
