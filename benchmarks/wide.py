"""A model's float32 scores: wide tables in which no cell is zero.

As a program, mines the array in a file and prints its peak memory.
"""

import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

import ufim
from benchmarks.footprint import STATUS, _peak
from benchmarks.peers import needs
from benchmarks.report import Skipped, Table, at_least, at_most, duration, number
from benchmarks.timing import best, python

# Rows, labels, the typical logit (the lower, the more of the scores are tiny) and min_support.
SHAPES = {
    "tall": (150_000, 150, -3.0, 0.05),
    "tags": (25_000, 600, -3.5, 0.05),
    "rare": (40_000, 1_200, -6.5, 0.01),
    "square": (4_000, 4_000, -3.5, 0.07),
    "short": (400, 12_000, -2.0, 0.25),
}
N_TOPICS, TOPICS_PER_LABEL = 24, 2


@cache
def _scores(n_rows, n_labels, logit, seed):
    """Each label follows a few hidden topics, so labels come in clusters."""
    random = np.random.default_rng(seed)
    topics = random.standard_normal((n_rows, N_TOPICS), np.float32)
    logits = np.tile(random.normal(logit, 0.7, n_labels).astype(np.float32), (n_rows, 1))
    for chosen in random.integers(N_TOPICS, size=(TOPICS_PER_LABEL, n_labels)):
        logits += topics[:, chosen] * random.normal(0, 1.6, n_labels).astype(np.float32)
    return 1 / (1 + np.exp(-logits))


def _tables(inputs):
    for name, (*shape, min_support) in SHAPES.items():
        label = "{} scores, {:,} × {:,}".format(name, *shape)
        if inputs.wants(label):
            yield label, _scores(*shape, inputs.variation or 0), min_support


def _compare(table, label, first, second):
    times = best(first, second)
    table.add(label, list(map(duration, times)), times[0] / times[1])


@needs("threadpoolctl")
def wide(inputs):
    """Exact pairs of wide scores against NumPy's matrix product; threads, weights and memory."""
    from threadpoolctl import threadpool_limits

    pairs = partial(ufim.mine, max_len=2, n_jobs=1)
    table = Table(
        "Pairs of wide scores",
        "One thread, from the array. NumPy's `X.T @ X` in float32 gives only rough means.",
        ["Data", "ufim", "NumPy", "Time ratio"],
        each=at_most(1),
        mean=at_most(0.3),
    )
    for label, scores, min_support in _tables(inputs):
        found = pairs(scores, min_support)
        mean = scores[:, list(found.itemsets)[-1]].prod(axis=1, dtype=float).sum()
        if not np.isclose(found.expected_support[-1], mean, rtol=1e-10):
            table.disagreements.append(label)
        with threadpool_limits(1):
            product = partial(np.matmul, scores.T, scores)
            _compare(table, label, partial(pairs, scores, min_support), product)
    yield table

    columns = ["Data", "One thread", "Two", "Speed-up"]
    table = Table("Wide scores on two threads", "From the array.", columns, each=at_least(1.7))
    for label, scores, min_support in _tables(inputs):
        run = partial(pairs, scores, min_support)
        _compare(table, label, run, partial(run, n_jobs=2))
    yield table

    what = "Expected support, with every row's `existence` one half, which gives the same itemsets."
    columns = ["Data", "With `existence`", "Without", "Time ratio"]
    table = Table("Wide scores with row weights", what, columns, each=at_most(1.1))
    for label, scores, min_support in _tables(inputs):
        databases = (ufim.Database(scores, existence=e) for e in (np.full(len(scores), 0.5), None))
        _compare(
            table, label, *(partial(pairs, db, min_support, measure="expected") for db in databases)
        )
    yield table
    yield _memory(inputs) if STATUS.exists() else Skipped("Memory of wide scores", "no /proc")


def _memory(inputs):
    table = Table(
        "Memory of wide scores",
        "The peak in MB, in a fresh process and beyond the caller's array, without `max_len`. "
        "The allowance is twice the array, the result and 100 MB.",
        ["Data", "Array", "Result", "Peak", "Of the allowance"],
        each=at_most(1),
    )
    for label, scores, min_support in _tables(inputs):
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "scores.npy"), scores)
            result, peak = map(float, python("-m", __name__, path, min_support).split())
        sizes = scores.nbytes / 1e6, result, peak
        table.add(label, list(map(number, sizes)), peak / (2 * sizes[0] + result + 100))
    return table


def wide_searches(inputs):
    """Longer searches of wide scores, for comparing one version with another."""
    table = Table(
        "Other searches of wide scores",
        "One thread, from the array.",
        ["Data", "Any length", "Closed", "Top 1,000"],
    )
    for label, scores, min_support in _tables(inputs):
        mine = partial(ufim.mine, scores, n_jobs=1)
        runs = (
            partial(mine, min_support),
            partial(mine, min_support, target="closed"),
            partial(mine, top_k=1000),
        )
        table.add(label, list(map(duration, best(*runs))))
    yield table


SECTIONS = (wide, wide_searches)

if __name__ == "__main__":
    array = np.load(sys.argv[1])
    before = _peak()
    itemsets = ufim.pfim(array, float(sys.argv[2]))
    peak = _peak() - before
    arrays = itemsets.offsets, itemsets.codes, *itemsets.columns.values()
    print(sum(part.nbytes for part in arrays) / 1e6, peak)
