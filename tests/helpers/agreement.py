"""Data and checks for showing that a distributed answer is the one-machine answer."""

import gc

import numpy as np
import pytest
from cases import seeds

import ufim

MEASURES = ("probabilistic", "expected", "normal", "poisson")
TARGETS = ("frequent", "closed", "maximal")


def sampled_seeds(n, every=5):
    """Seeds for a sweep. The default run takes one in `every`, which should be a prime."""
    return [pytest.param(s, marks=pytest.mark.sweep if s % every else ()) for s in seeds(n)]


def mixed_matrix(n_rows, n_items, seed=0, density=0.7):
    """Uncertain columns beside certain ones, a universal one, and one that implies another."""
    random = np.random.default_rng(seed)
    matrix = random.uniform(0.3, 1, (n_rows, n_items)).round(2)
    matrix[:, ::3] = 1
    matrix *= random.random(matrix.shape) < density
    matrix[:, 0] = 1
    matrix[matrix[:, 1] > 0, 3] = 1
    return matrix


def alike_matrix(shape):
    """Each has few closed and maximal sets, and over 2^35 frequent ones."""
    random = np.random.default_rng(0)
    masks, noise = random.random((300, 3)) < 0.7, random.uniform(0, 1, (300, 3))
    alike = np.repeat(masks[:, :1], 36, axis=1).astype(float)
    if shape == "three families":
        alike = np.repeat(masks, 40, axis=1)
    elif shape == "nested":
        alike = np.arange(300)[:, np.newaxis] < np.arange(200, 240)
    elif shape == "alike only together":
        alike[~masks[:, 0]] = random.random((np.count_nonzero(~masks[:, 0]), 36)) < 0.02
    elif shape == "near-certain":
        alike = np.abs(alike - 1e-9)
    return np.hstack([noise, alike])


def assert_same(found, expected):
    assert found.source.items == expected.source.items
    assert found.source.n_transactions == expected.source.n_transactions
    np.testing.assert_array_equal(found.offsets, expected.offsets)
    np.testing.assert_array_equal(found.codes, expected.codes)
    assert found.columns.keys() == expected.columns.keys()
    for name, column in expected.columns.items():
        np.testing.assert_allclose(found.columns[name], column, 1e-12, 2e-10, err_msg=name)
    for name, value in expected.parameters.items():
        is_rounded = name in ("min_count", "strongest")
        assert found.parameters[name] == (pytest.approx(value) if is_rounded else value)


def random_options(random, n_rows, n_items):
    options = {
        "measure": MEASURES[random.integers(4)],
        "target": TARGETS[random.integers(3)],
        "tau": [0.9, 0.5, 0.2, 1, 1e-9, 1 - 1e-9][random.integers(6)],
    }
    if options["target"] != "maximal" and random.random() < 0.3:
        options["top_k"] = int(random.integers(1, 60))
    else:
        options["min_count"] = int(random.integers(1, max(n_rows // 4, 2)))
    include, exclude = random.permutation(n_items)[:2].tolist()
    extras = {"include": [include], "exclude": [exclude], "min_len": 2, "max_len": 3}
    return options | {name: value for name, value in extras.items() if random.random() < 0.25}


def streamed(batches):
    """The (items, support) of every row, which must not come twice."""
    rows = [(row.items, row.probabilistic_support) for batch in batches for row in batch]
    assert len(set(rows)) == len(rows)
    return set(rows)


def assert_same_rules(found, expected):
    ours, theirs = (ufim.association_rules(each, min_confidence=0.5) for each in (found, expected))
    assert len(ours) == len(theirs) > 0
    np.testing.assert_allclose(np.sort(ours.lift), np.sort(theirs.lift), 1e-12)


def n_databases():
    """Count the databases that this process holds."""
    return sum(type(each) is ufim.Database for each in gc.get_objects())
