"""Rules: finding them against pyfim, and the probability of one in doubt against NumPy."""

import math
import time
from functools import partial

import numpy as np

import ufim
from benchmarks.inputs import labels, sized, split_rows
from benchmarks.peers import needs
from benchmarks.report import Table, at_least, at_most, duration
from benchmarks.timing import best, call, peer
from ufim._stats.rule_probability import RuleJudge

SIZES = (100, 1_000, 10_000, 100_000, 1_000_000)
MOST_ROWS_FOR_NUMPY = 100_000
DECAY = math.log(1e13)
SHAPES = {
    "uniform": lambda random, n: (random.random(n), random.random(n)),
    "scores": lambda random, n: (random.beta(0.3, 0.6, n), random.beta(2, 0.5, n)),
    "A nearly certain": lambda random, n: (1 - random.random(n) * 1e-4, random.random(n)),
}


def _rule_cases(inputs):
    """Yield a label, lists, a min_count and a confidence in per cent."""
    if (module := inputs.shared_module("certain")) is not None and not inputs.variation:
        for name, min_count in module.RULES.items():
            if inputs.wants(name):
                yield name, module.load(name), min_count, 80
    for name, db in inputs.certain.items():
        lists = split_rows(db, labels(db).tolist())
        for n_itemsets, percent in ((30_000, 50), (300_000, 95)):
            yield name, lists, sized(name, db, n_itemsets).min_count, percent


def _mine_rules(lists, min_count, confidence):
    found = ufim.pfim(lists, min_count=min_count, n_jobs=1)
    return ufim.association_rules(found, confidence, max_consequent_len=1, n_jobs=1)


@needs("fim")
def counted_rules(inputs):
    """Mining the rules of certain data, against pyfim counting them."""
    import fim

    table = Table(
        "Rules of certain data against pyfim",
        "One thread, from the same Python lists, with one item in each consequent. ufim mines the "
        "itemsets and holds the rules; pyfim only counts them.",
        ["Data", "ufim", "fpgrowth", "Speed-up"],
        each=at_least(1),
        mean=at_least(1.5),
    )
    for name, lists, min_count, percent in _rule_cases(inputs):
        options = {"target": "r", "supp": -min_count, "conf": percent, "zmin": 2, "mode": "o"}
        table.race(
            f"{name}, minsup {min_count:,}, {percent}%",
            call(_mine_rules, lists, min_count, percent / 100, answer=len),
            peer(
                fim.fpgrowth, lists, **options, report="#", answer=lambda n: sum(dict(n).values())
            ),
        )
    yield table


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


SECTIONS = counted_rules, rule_probability
