"""The probability that a rule holds, against possible worlds and the plain recurrence."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import pick
from scipy.stats import binom

from ufim._stats.rule_probability import RuleJudge

CONFIDENCES = ["0", "0.1", "0.28", "0.5", "0.6", "0.7", "0.8", "0.95", "1", "2/3", "5/6"]
SHAPES = [
    lambda random, n: random.random(n),
    lambda random, n: random.beta(0.3, 0.3, n),
    lambda random, n: random.beta(0.2, 9, n),
    lambda random, n: random.beta(9, 0.2, n),
    lambda random, n: 1 - random.random(n) * 1e-9,
    lambda random, n: random.choice([0, 0.5, 1], n),
    lambda random, n: np.full(n, random.random()),
    lambda random, n: np.ones(n),
]


def screen(judge, *columns):
    """The columns are the whole's mean and variance, the antecedent's, and the frequentness."""
    table = np.column_stack(np.broadcast_arrays(*columns)).astype(float)
    return judge.screen(table[:, :2], table[:, 2:4], table[:, 4])


def probability(antecedent, whole, min_count, confidence):
    judge = RuleJudge(min_count, float(Fraction(confidence)), 0.9)
    return judge.probability(np.array(antecedent, float), np.array(whole, float))


def drawn_rule(random, n):
    antecedent = pick(random, SHAPES)(random, n)
    return antecedent, antecedent * pick(random, SHAPES)(random, n)


def joint_mass(antecedent, whole):
    mass = np.zeros((len(whole) + 2, len(whole) + 2))
    mass[1, 1] = 1
    for end, (either, both) in enumerate(zip(antecedent, whole, strict=True), 3):
        mass[1:end, 1:end] = (
            mass[1:end, 1:end] * (1 - either)
            + mass[: end - 1, 1:end] * both
            + mass[1:end, : end - 1] * (either - both)
        )
    return mass[1:, 1:]


def mass_where_it_holds(mass, min_count, confidence):
    (y, z), c = np.indices(mass.shape), Fraction(confidence)
    return mass[(y >= min_count) & (y * c.denominator >= (y + z) * c.numerator)].sum()


def questions(random, antecedent, whole):
    """Thresholds of all kinds, most of them where the answer is in doubt."""
    sigma = math.sqrt(whole @ (1 - whole))
    expected = whole.sum() / max(antecedent.sum(), 1e-300)
    counts = [1, *(max(round(whole.sum() + random.normal() * sigma), 1) for _ in range(2))]
    near = [f"{expected:.2f}", f"{expected:.1f}", f"{expected * 0.7:.2f}"]
    return product(counts, [*near, pick(random, CONFIDENCES)])


def test_the_two_counts_are_not_independent():
    assert probability([1], [0.5], 1, "0.8") == 0.5


@pytest.mark.parametrize("seed", sampled_seeds(20, 7))
def test_against_possible_worlds(seed):
    random = np.random.default_rng(seed)
    items = [[Fraction(int(k), 10) for k in row] for row in random.integers(0, 11, (5, 2))]
    worlds = []
    for present in product(product((0, 1), repeat=2), repeat=len(items)):
        cells = zip(np.ravel(items), np.ravel(present), strict=True)
        chance = math.prod(p if there else 1 - p for p, there in cells)
        worlds.append((chance, sum(a * c for a, c in present), sum(a for a, _ in present)))
    vectors = [a for a, _ in items], [a * c for a, c in items]
    for count, confidence in product((1, 2, 4), CONFIDENCES):
        wanted = sum(p for p, y, n in worlds if y >= count and y >= Fraction(confidence) * n)
        got = probability(*vectors, count, confidence)
        assert got == pytest.approx(float(wanted), rel=1e-13, abs=0)
        if wanted:
            assert got >= RuleJudge(count, 0, float(wanted)).least_probability


@pytest.mark.parametrize("seed", sampled_seeds(80, 7))
def test_against_the_recurrence(seed):
    random = np.random.default_rng(seed)
    antecedent, whole = drawn_rule(random, int(random.uniform(3, 20) ** 2))
    mass = joint_mass(antecedent, whole)
    moments = [[value] for p in (whole, antecedent) for value in (p.sum(), p @ (1 - p))]
    for count, confidence in questions(random, antecedent, whole):
        wanted = mass_where_it_holds(mass, count, confidence)
        assert abs(probability(antecedent, whole, count, confidence) - wanted) < 1e-12
        for tau, frequentness in product((1e-6, 0.3, 0.9), (mass[count:].sum(), math.nan)):
            judge = RuleJudge(count, float(Fraction(confidence)), tau)
            (screened,) = screen(judge, *moments, frequentness)
            assert wanted < tau if screened == 0 else not abs(screened - wanted) > 1e-12


@pytest.mark.parametrize("seed", sampled_seeds(8, 7))
def test_many_rows_against_a_fourier_transform_of_the_whole_window(seed):
    random = np.random.default_rng(seed)
    kinds, repeats = drawn_rule(random, 12), random.integers(100, 700, 12)
    antecedent, whole = (np.repeat(kind, repeats) for kind in kinds)
    size = 660  # over 15 standard deviations
    roots = np.exp(-2j * np.pi * np.arange(size) / size)
    transform = np.ones((size, size // 2 + 1), complex)
    for either, both, n in zip(*kinds, repeats, strict=True):
        transform *= (1 + both * (roots[:, None] - 1) + (either - both) * (roots[:331] - 1)) ** n
    mass = np.fft.irfft2(transform)
    lows = (int(p.sum()) - size // 2 for p in (whole, antecedent - whole))
    y, z = np.meshgrid(*(low + (np.arange(size) - low) % size for low in lows), indexing="ij")
    for count, confidence in questions(random, antecedent, whole):
        c = Fraction(confidence)
        wanted = mass[(y >= count) & (y * c.denominator >= (y + z) * c.numerator)].sum()
        assert abs(probability(antecedent, whole, count, confidence) - wanted) < 1e-11


@pytest.mark.parametrize(
    ("either", "share", "confidence"),
    [
        (0.3, 0.8, "0.8"),
        pytest.param(1 - 3e-6, 0.7, "0.7", marks=pytest.mark.sweep),
        pytest.param(2.3e-6, 0.5, "0.5", marks=pytest.mark.sweep),
        pytest.param(0.9, 1 - 1e-6, "0.999999", marks=pytest.mark.sweep),
    ],
)
def test_millions_of_equal_rows_which_all_round_the_same_way(either, share, confidence):
    n, both, c = 3_000_000, either * share, Fraction(confidence)
    count = max(int(n * both) - 300, 1)
    held = np.arange(-9000, 9000) + int(n * either)
    least = np.maximum(-(-held * c.numerator // c.denominator), count)
    failures = binom.cdf(held - least, held.clip(0), (either - both) / either)
    wanted = binom.pmf(held, n, either) @ failures
    assert 0.05 < wanted < 0.95
    assert (
        abs(probability(np.full(n, either), np.full(n, both), count, confidence) - wanted) < 1e-11
    )


def test_only_a_rule_that_holds_in_every_world_reaches_a_tau_of_one():
    judge, sure, likely = RuleJudge(50, 0.5, 1), np.ones(200), np.full(200, 0.99)
    assert judge.least_probability == 1
    assert judge.probability(sure, np.append(sure[:100], likely[:100])) == 1
    assert judge.probability(sure, np.append(sure[:99], likely[:101])) < 1
    assert np.isnan(screen(judge, [1e6], 1, 1e6 + 1, 1, 1)).all()


def test_the_moments_settle_rules_that_are_far_from_the_thresholds():
    judge = RuleJudge(1000, 0.5, 0.6)
    means = np.array([[5000, 6000], [1010, 1100], [2000, 5000], [500, 600], [2000, 4000.0]])
    whole, antecedent = means.T
    screened = screen(judge, whole, whole / 2, antecedent, antecedent / 2, [1, 0.7, 1, 0, 1])
    np.testing.assert_array_equal(screened, [1, 0.7, 0, 0, np.nan])
    certain = screen(judge, [1000, 1000, 999], 0, [2000, 2001, 999], 0, np.nan)
    assert certain.tolist() == [1, 0, 0]


def test_a_threshold_on_expected_support_is_rounded_up():
    assert probability([1, 1], [1, 0.25], 1.5, "0") == 0.25
    assert probability([1, 1], [1, 0.25], 1e-3, "0") == 1
    assert probability([], [], 1, "0") == 0
