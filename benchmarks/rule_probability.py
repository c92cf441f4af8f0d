"""The exact probability of one rule in doubt, against the same inversion in NumPy."""

import math
import time
from functools import partial

import numpy as np

from benchmarks.report import Table, at_least, at_most, duration
from benchmarks.timing import best, call
from ufim._stats.rule_probability import RuleJudge

SIZES = (100, 1_000, 10_000, 100_000, 1_000_000)
MOST_ROWS_FOR_NUMPY = 100_000
DECAY = math.log(1e13)
SHAPES = {
    "uniform": lambda random, n: (random.random(n), random.random(n)),
    "scores": lambda random, n: (random.beta(0.3, 0.6, n), random.beta(2, 0.5, n)),
    "A nearly certain": lambda random, n: (1 - random.random(n) * 1e-4, random.random(n)),
}


def numpy_twin(antecedent, whole, min_count, min_confidence):
    """The plain method: the points that matter, a product over the rows, and an inverse FFT."""
    n = len(whole)
    chances = np.array([whole, antecedent - whole, 1 - antecedent])
    variances = (chances * (1 - chances)).sum(axis=1)
    outcomes = np.argsort(variances)  # invert in the two counts that vary least
    a, b, rest = chances[outcomes]
    radii = DECAY / 3 + np.sqrt(DECAY * (DECAY / 9 + 2 * variances[outcomes[:2]]))
    means = np.array([a.sum(), b.sum()])
    lows = np.maximum(means - radii, 0).astype(int)
    sizes = np.minimum(means + radii, n).astype(int) + 1 - lows
    s, t = -2 * np.pi * np.fft.fftfreq(sizes[0])[:, None], -2 * np.pi * np.fft.rfftfreq(sizes[1])
    terms = (a @ rest, s), (b @ rest, t), (a @ b, s - t)
    k, m = np.nonzero(2 * sum(weight * np.sin(angle / 2) ** 2 for weight, angle in terms) < DECAY)
    roots = np.array([np.exp(1j * s[k, 0]), np.exp(1j * t[m]), np.ones(len(k))])
    rows, phi = np.column_stack([a, b, rest]), np.ones(len(k), complex)
    for start in range(0, n, 64):  # a block's factors stay in the cache
        phi *= (rows[start : start + 64] @ roots.view(float)).view(complex).prod(axis=0)
    spectrum = np.zeros((len(s), len(t)), complex)
    spectrum[k, m] = phi
    mass = np.roll(np.fft.irfft2(spectrum, sizes), -lows, (0, 1))
    first, second = lows[0] + np.arange(sizes[0])[:, None], lows[1] + np.arange(sizes[1])
    counts = dict(zip(outcomes, (first, second, n - first - second), strict=True))
    y, z = counts[0], counts[1]
    return mass[(y >= min_count) & (y / np.maximum(y + z, 1) >= min_confidence)].sum()


def _rule_in_doubt(shape, n):
    antecedent, consequent = shape(np.random.default_rng(0), n)
    whole = antecedent * consequent
    return antecedent, whole, int(whole.sum()), whole.sum() / antecedent.sum()


def _ours(antecedent, whole, min_count, min_confidence):
    """As in a search for rules, the judge and its scratch space outlive the call."""
    return partial(RuleJudge(min_count, min_confidence, 0.5).probability, antecedent, whole)


def rule_probability(inputs):
    """The probability that one rule holds: against NumPy, and as the rows grow."""
    race = Table(
        "A rule in doubt",
        "Both thresholds are at the rule's expected values. One thread.",
        ["Rows", "ufim", "NumPy", "Speed-up"],
        each=at_least(10),
    )
    growth = Table(
        "A rule in doubt, on ten times the rows",
        "CPU time.",
        ["Rows", "A tenth of them", "All", "Ratio"],
        each=at_most(12),
    )
    for name, shape in SHAPES.items():
        rules = [_rule_in_doubt(shape, n) for n in SIZES]
        for n, rule in zip(SIZES, rules, strict=True):
            if n <= MOST_ROWS_FOR_NUMPY:
                sides = call(_ours(*rule), answer=float), call(numpy_twin, *rule, answer=float)
                race.race(f"{n:,}, {name}", *sides, agree=partial(math.isclose, abs_tol=1e-10))
        times = best(*(_ours(*rule) for rule in rules), clock=time.thread_time)
        for n, before, after in zip(SIZES[1:], times, times[1:], strict=False):
            growth.add(f"{n:,}, {name}", [duration(before), duration(after)], after / before)
    yield race
    yield growth


SECTIONS = (rule_probability,)
