"""Each step of the verdict, and each bound that it or the search relies on."""

import math
from itertools import product

import numpy as np
import pytest
from cases import TAUS, VALUES, pick, seeds, vector
from oracle import Twin, both_tails, convolve

from ufim._stats.criterion import Criterion
from ufim._stats.inspection import STEPS, WANTS, sketched_tails, verdict

KINDS = [*VALUES, "constant"]
ITEM = (0,)


def twin_of(p):
    return Twin(np.asarray(p)[:, None])


def checked_verdict(model, count, tau, want, measure="probabilistic", recurrence_only=False):
    criterion = Criterion(measure, count, tau, recurrence_only)
    got = verdict(model.matrix[:, 0], criterion, want)
    row = model.row(ITEM, measure, tau, count)
    context = f"{measure}, min_count {count}, tau {tau!r}, {want}: got {got}, wanted {row}"
    assert got["frequent"] == (row.support >= count), context
    if got["frequent"]:
        assert row.mean >= criterion.mean_floor * (1 - 1e-13), context
    if want == "everything" or (got["frequent"] and want != "decision"):
        assert got["support"] == row.support, context
        assert want == "support" or abs(got["frequentness"] - row.frequentness) <= 1e-10, context
    return got


@pytest.mark.parametrize("seed", seeds(40))
def test_the_sketch_is_never_further_off_than_its_bound(seed):
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[1 + seed % (len(KINDS) - 1)], int(10 ** random.uniform(1.5, 4.7)))
    p = np.append(p, random.uniform(0.3, 0.7, 14))  # enough variance for any sketch to be tried
    mean, sigma = p.sum(), math.sqrt(p @ (1 - p))
    exact = both_tails(convolve(p))[0]
    for width in (0.5, 3, 7):
        counts = np.unique(np.linspace(-width, width, 41) * sigma + mean).clip(0, len(p))
        counts = counts.astype(int).tolist()
        for order in (1, 2, 3, 4, 6, 8, 12):
            tails, bound = sketched_tails(p, order, counts)
            assert np.abs(tails - exact[counts]).max() <= bound, (order, sigma, width)


@pytest.mark.parametrize(
    ("n", "order", "bound"), [(100, 1, 5e-3), (400, 2, 1e-5), (2000, 4, 1e-11)]
)
def test_the_bound_is_small_enough_to_be_of_use(n, order, bound):
    p = np.random.default_rng(0).random(n)
    assert sketched_tails(p, order, [n // 2])[1] < bound


def test_the_bound_covers_the_rounding_of_a_million_rows():
    p = np.concatenate([np.full(1_000_000, 1 - 3e-5), np.full(30, 0.1)])
    mass = convolve(p)
    counts = list(range(mass.argmax() - 15, mass.argmax() + 15))
    for order in (1, 12):
        tails, bound = sketched_tails(p, order, counts)
        assert np.abs(tails - both_tails(mass)[0][counts]).max() <= bound


SPREAD = np.linspace(0.05, 0.95, 2001)
CASES_BY_STEP = {
    "bounds": (SPREAD, 1500, 0.9, "frequentness"),
    "certain": ([1, 1, 0, 1], 2, 0.9, "frequentness"),
    "rough sketch": (SPREAD, 100, 0.9, "frequentness"),
    "first cells": (SPREAD / 250, 2, 0.8, "frequentness"),
    "one strip": (1 - SPREAD / 250, 1994, 0.8, "frequentness"),
    "full sketch": (SPREAD, 970, 0.9, "frequentness"),
    "band": (SPREAD, 1050, 1e-15, "frequentness"),
    "recurrence": (SPREAD, 970, 0.9, "frequentness", "probabilistic", True),
    "approximation": (SPREAD, 970, 0.9, "frequentness", "normal"),
}


@pytest.mark.parametrize("step", STEPS)
def test_each_step_is_reached_and_right(step):
    p, *question = CASES_BY_STEP[step]
    assert checked_verdict(twin_of(p), *question)["step"] == step


@pytest.mark.parametrize("seed", seeds(100))
def test_verdicts_on_either_side_of_the_threshold(seed):
    random = np.random.default_rng(seed)
    model = twin_of(vector(random, KINDS[seed % len(KINDS)], int(10 ** random.uniform(0, 4))))
    for tau in {*TAUS, 1e-15, 1 - 1e-15}:
        measure = pick(random, ["probabilistic"] * 4 + ["normal", "poisson"])
        support = model.support(ITEM, measure, tau)
        counts = [1, support, support + 1, support - random.integers(40), random.integers(10**4)]
        for count in {max(int(count), 1) for count in counts}:
            for want in WANTS:
                checked_verdict(model, count, tau, want, measure)
            checked_verdict(model, count, tau, "frequentness", measure, recurrence_only=True)


@pytest.mark.parametrize("seed", seeds(60))
def test_a_tau_that_is_almost_a_tail_is_judged_by_the_rule_for_ties(seed):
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
                assert checked_verdict(model, count, tau, want)["frequent"] == (gap < 1e-10)
            checked_verdict(model, count, tau, "frequentness", recurrence_only=True)


@pytest.mark.parametrize("seed", seeds(60))
def test_no_superset_with_the_same_support_is_below_the_closedness_floor(seed):
    random = np.random.default_rng(seed)
    p = vector(random, KINDS[seed % len(KINDS)], int(10 ** random.uniform(0.5, 3.5)))
    p, tau = np.append(p, 1), pick(random, TAUS)
    measure = pick(random, ["probabilistic"] * 3 + ["normal", "poisson"])
    got = checked_verdict(twin_of(p), 1, tau, "everything", measure)
    loss = (p.sum() - got["closedness_floor"]) * (1 + 1e-6) + 1e-6
    # Take the loss from the least likely rows, from the likeliest, and from all alike.
    for ordered, share in product([np.sort(p), np.sort(p)[::-1]], [1, 0.5, loss / p.sum()]):
        taken = np.diff(np.minimum(np.cumsum(ordered * min(share, 1)), loss), prepend=0)
        if got["support"] and taken.sum() >= loss * (1 - 1e-9):
            smaller = twin_of((ordered - taken).clip(0, 1))
            assert smaller.support(ITEM, measure, tau) < got["support"]
