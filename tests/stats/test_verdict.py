"""Each step of the verdict, and each bound that it or the search relies on."""

import importlib
import math
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import TAUS, VALUES, pick, vector
from oracle import Twin, both_tails, convolve, quantile

import ufim
from ufim._stats.criterion import Criterion

KINDS = [*VALUES, "constant"]
ITEM = (0,)
WANTS = ("decision", "support", "frequentness", "everything")  # in the order of the enum
ROOT = Path(__file__).resolve().parents[2]
BUILD = """
import sys
from Cython.Build import cythonize
from setuptools import Extension, setup
src = sys.argv[1]
probe = Extension("verdict_probe", ["verdict_probe.pyx"], include_dirs=[src + "/ufim"])
probe.extra_compile_args = [] if sys.platform == "win32" else ["-O0"]
setup(ext_modules=cythonize(probe, include_path=[src]), script_args=["-q", "build_ext", "-i"])
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    """verdict_probe.pyx, compiled against the package's own declarations."""
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("probe")
    shutil.copy(ROOT / "tests" / "helpers" / "verdict_probe.pyx", folder)
    subprocess.run(
        [sys.executable, "-c", BUILD, ROOT / "src"],
        cwd=folder,
        check=True,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("verdict_probe")


def padded(p):
    return np.append(p, np.zeros(8))


def twin_of(p):
    return Twin(np.asarray(p)[:, None])


def checked_verdict(probe, model, count, tau, want, measure="probabilistic", recurrence_only=False):
    criterion = Criterion(measure, count, tau, recurrence_only)
    got = probe.verdict(padded(model.matrix[:, 0]), criterion, WANTS.index(want))
    row = model.row(ITEM, measure, tau, count)
    context = f"{measure}, min_count {count}, tau {tau!r}, {want}: got {got}, wanted {row}"
    assert got["frequent"] == (row.support >= count), context
    if got["frequent"]:
        assert row.mean >= criterion.mean_floor * (1 - 1e-13), context
    if want == "everything" or (got["frequent"] and want != "decision"):
        assert got["support"] == row.support, context
        assert want == "support" or abs(got["frequentness"] - row.frequentness) <= 1e-10, context
    return got


def check_sketched_tails(probe, p, order, counts, exact):
    rows = np.array(probe.sketched_tails(padded(p), order, counts))
    wanted = np.append(exact, 0)[np.add.outer(counts, [0, 1, 0])]
    assert (np.abs(rows[:, :3] - wanted) <= rows[:, 3:]).all(), order


@pytest.mark.parametrize("seed", sampled_seeds(40, 7))
def test_the_sketch_is_never_further_off_than_its_bound(probe, seed):
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[1 + seed % (len(KINDS) - 1)], int(10 ** random.uniform(1.5, 4.7)))
    p = np.append(p, random.uniform(0.3, 0.7, 14))  # enough variance for any sketch to be tried
    mean, sigma = p.sum(), math.sqrt(p @ (1 - p))
    exact = both_tails(convolve(p))[0]
    for width in (0.5, 3, 7):
        counts = np.unique(np.linspace(-width, width, 41) * sigma + mean).clip(0, len(p))
        counts = counts.astype(int).tolist()
        for order in (1, 2, 3, 4, 5, 6, 8, 12):
            check_sketched_tails(probe, p, order, counts, exact)


@pytest.mark.parametrize(
    ("n", "order", "bound"), [(100, 1, 5e-3), (400, 2, 2e-6), (2000, 3, 1e-10), (150, 5, 1e-10)]
)
def test_the_bound_is_small_enough_to_be_of_use(probe, n, order, bound):
    p = np.random.default_rng(0).random(n)
    assert probe.sketched_tails(padded(p), order, [n // 2])[0][-1] < bound


@pytest.mark.sweep
def test_the_bound_covers_the_rounding_of_a_million_rows(probe):
    p = np.concatenate([np.full(1_000_000, 1 - 3e-5), np.full(30, 0.1)])
    mass = convolve(p)
    counts = list(range(mass.argmax() - 15, mass.argmax() + 15))
    for order in (1, 12):
        check_sketched_tails(probe, p, order, counts, both_tails(mass)[0])


SPREAD = np.linspace(0.05, 0.95, 2001)
WIDE = np.linspace(0.05, 0.95, 60_001)
ALMOST_CERTAIN = np.resize([1e-9, 1 - 1e-9], 2000)
# Each step's name, the kernels that it calls, and a question that it settles.
STEPS = [
    ("bounds", "", SPREAD, 1500, 0.9),
    ("bounds, at a small tau", "", SPREAD, 1200, 1e-12),
    ("certain", "", [1, 1, 0, 1], 2, 0.9),
    ("almost certain", "", ALMOST_CERTAIN, 900, 0.9),
    ("rough sketch", "sketched_tails", SPREAD, 100, 0.9),
    ("rough sketch, tilted", "", WIDE, 100, 1e-7),
    ("first cells", "first_cells", SPREAD / 250, 2, 0.8),
    ("one strip", "strip_mass", SPREAD[::50], 18, 0.8),
    ("one strip, after certain rows", "strip_mass", [*SPREAD / 250, *[1] * 90], 92, 0.8),
    ("band, near the top", "convolve strip_mass", 1 - SPREAD / 250, 1994, 0.8),
    ("full sketch", "sketch sketched_tails", SPREAD, 970, 0.9),
    ("full sketch, tilted up", "sketch sketched_tails", SPREAD, 1050, 1e-15),
    ("full sketch, tilted down", "sketch sketched_tails", SPREAD, 800, 1 - 1e-15),
    ("band", "convolve strip_mass", ALMOST_CERTAIN, 1000, 0.9),
    ("recurrence", "strip_rows", SPREAD, 970, 0.9, "probabilistic", True),
    ("approximation", "", SPREAD, 970, 0.9, "normal"),
]


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step[0])
def test_each_step_is_reached_and_right(probe, step):
    _, kernels, p, count, tau, *more = step
    got = checked_verdict(probe, twin_of(p), count, tau, "frequentness", *more)
    assert got["kernels"] == set(kernels.split())


@pytest.mark.parametrize("seed", sampled_seeds(40, 7))
def test_a_tau_that_is_almost_a_far_tail_of_a_wide_distribution(probe, seed):
    """tau is put ever closer to a far tail, on both sides, so a bound that is too small shows."""
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[1 + seed % (len(KINDS) - 1)], int(10 ** random.uniform(2, 4.3)))
    p = np.append(p, random.uniform(0.3, 0.7, 150))
    at_least, below = both_tails(convolve(p, negligible=1e-90))
    n_proven = 0
    for small, is_upper in product((1e-4, 1e-8, 1e-12, 1e-60), (True, False)):
        tails = at_least if is_upper else below
        tail = float(tails[np.abs(np.log(tails + 1e-300) - math.log(small)).argmin()])
        for gap, side in product(10 ** np.arange(-9, 0, 0.5), (-1, 1)):
            tau = tail * (1 + side * gap) if is_upper else 1 - tail * (1 + side * gap)
            if not 0 < tau < 1:
                continue
            wanted = quantile(at_least, below, tau)
            assert ufim.probabilistic_support(p, tau) == wanted, tau
            for order in (1, 2, 3, 5, 12):
                got = probe.sketched_support(padded(p), order, Criterion("probabilistic", 1, tau))
                n_proven += got is not None
                assert got in (None, wanted), (tau, order)
    assert n_proven > 50


@pytest.mark.parametrize("seed", sampled_seeds(20, 7))
def test_a_tau_that_is_almost_a_far_tail_of_a_narrow_distribution(probe, seed):
    random = np.random.default_rng(seed)
    rare = random.random(int(10 ** random.uniform(1, 3.5)))
    rare *= min(random.uniform(0.01, 6) / rare.sum(), 1)
    for p in (rare, 1 - rare):
        model = twin_of(p)
        at_least, below = both_tails(convolve(p))
        taus = [*at_least[at_least < 1e-9][:12], *(1 - below[below < 1e-9][-4:])]
        for tau, gap in product(map(float, taus), (-0.3, -1e-2, -1e-6, 1e-6, 1e-2, 0.3)):
            if 1e-20 < (tau := tau + gap * min(tau, 1 - tau)) < 1:
                checked_verdict(probe, model, 1, tau, "everything")


@pytest.mark.parametrize(
    "p", [SPREAD, WIDE, SPREAD / 250, SPREAD / 20], ids=lambda p: f"{p.sum():.0f}"
)
def test_no_bound_rejects_a_far_tail_that_ties_with_tau(probe, p):
    """Bernstein's exponent is nearest to the true one for many rows, or for rare events."""
    model, at_least = twin_of(p), both_tails(convolve(p, negligible=1e-90))[0]
    for small in (1e-3, 1e-6, 1e-12, 1e-18):
        count = int((at_least > small).sum())
        for gap in (-1e-3, 0, 1e-3):
            tau = float(at_least[count]) * (1 + gap)
            assert checked_verdict(probe, model, count, tau, "decision")["frequent"] == (gap <= 0)


@pytest.mark.parametrize("n", [2_000_000, pytest.param(10_000_000, marks=pytest.mark.sweep)])
def test_the_recurrence_passes_on_what_its_rounding_could_change(probe, n):
    p = (int(2.3 / n * 2**53) + 0.49) / 2**53  # so 1 - p rounds the same way in every row
    tau = -math.expm1(n * math.log1p(-p))
    for level in (tau, 0.6):
        criterion = Criterion("probabilistic", 1, level, recurrence_only=True)
        got = probe.verdict(padded(np.full(n, p)), criterion, WANTS.index("frequentness"))
        assert got["frequent"]
        assert abs(got["frequentness"] - tau) < 1e-10


@pytest.mark.parametrize("seed", sampled_seeds(100, 7))
def test_verdicts_on_either_side_of_the_threshold(probe, seed):
    random = np.random.default_rng(seed)
    model = twin_of(vector(random, KINDS[seed % len(KINDS)], int(10 ** random.uniform(0, 4))))
    for tau in {*TAUS, 1e-15, 1 - 1e-15}:
        measure = pick(random, ["probabilistic"] * 4 + ["normal", "poisson"])
        support = model.support(ITEM, measure, tau)
        counts = [1, support, support + 1, support - random.integers(40), random.integers(10**4)]
        for count in {max(int(count), 1) for count in counts}:
            for want in WANTS:
                checked_verdict(probe, model, count, tau, want, measure)
            checked_verdict(probe, model, count, tau, "frequentness", measure, recurrence_only=True)


@pytest.mark.parametrize("seed", sampled_seeds(60, 7))
def test_a_tau_that_is_almost_a_tail_is_judged_by_the_rule_for_ties(probe, seed):
    """Only sound error bounds send each of these on to a step that can tell them apart."""
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[1 + seed % (len(KINDS) - 1)], int(10 ** random.uniform(0.5, 4)))
    model = twin_of(np.append(p, 0.5))
    tails = model.tails(ITEM)
    for count in random.choice(np.flatnonzero((tails > 1e-4) & (tails < 0.999)), 3).tolist():
        tail = tails[count]
        for gap in (-1e-4, -1e-7, 0, 0.8e-10, 1.2e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4):
            tau = tail + gap * min(tail, 1 - tail)
            for want in WANTS:
                assert checked_verdict(probe, model, count, tau, want)["frequent"] == (gap < 1e-10)
            checked_verdict(probe, model, count, tau, "frequentness", recurrence_only=True)


@pytest.mark.parametrize("seed", sampled_seeds(60, 7))
def test_no_superset_with_the_same_support_is_below_the_closedness_floor(probe, seed):
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[seed % len(KINDS)], int(10 ** random.uniform(0.5, 3.5)))
    p, tau = np.append(p, 1), pick(random, TAUS)
    measure = pick(random, ["probabilistic"] * 3 + ["normal", "poisson"])
    got = checked_verdict(probe, twin_of(p), 1, tau, "everything", measure)
    loss = (p.sum() - got["closedness_floor"]) * (1 + 1e-6) + 1e-6
    # Take the loss from the least likely rows, from the likeliest, and from all alike.
    for ordered, share in product([np.sort(p), np.sort(p)[::-1]], [1, 0.5, loss / p.sum()]):
        taken = np.diff(np.minimum(np.cumsum(ordered * min(share, 1)), loss), prepend=0)
        if got["support"] and taken.sum() >= loss * (1 - 1e-9):
            smaller = twin_of((ordered - taken).clip(0, 1))
            assert smaller.support(ITEM, measure, tau) < got["support"]
