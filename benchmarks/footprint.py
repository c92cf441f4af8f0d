"""Fixed costs, peak memory, and growth with the number of rows.

As a program, mines the arrays in a folder and prints what that took.
"""

import json
import re
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ufim
from benchmarks.inputs import SHAPES, generated, sized
from benchmarks.report import Skipped, Table, at_most, duration, number
from benchmarks.timing import best, python, timed

STATUS = Path("/proc/self/status")  # unlike getrusage's, its peak is not inherited from a parent
ARRAYS = ("indptr", "indices", "data")
ROWS = (50_000, 500_000, 5_000_000)
IMPORT = "import time, numpy; t = time.perf_counter(); import ufim; print(time.perf_counter() - t)"


class Usage(NamedTuple):
    """Sizes are in MB; `idle` is the interpreter's, after the imports."""

    seconds: float
    n_itemsets: int
    idle: float
    peak: float
    csr: float
    result: float


def _peak():
    return int(re.findall(r"VmHWM:\s*(\d+)", STATUS.read_text())[0]) * 1024 / 1e6


def _mine_here(folder, options):
    idle = _peak()
    db = ufim.Database.from_csr(*(np.load(Path(folder, f"{name}.npy")) for name in ARRAYS))
    seconds, found = timed(lambda: ufim.pfim(db, **options))
    peak = _peak()
    csr = sum(getattr(db, name).nbytes for name in ARRAYS) / 1e6
    result = sum(a.nbytes for a in (found.offsets, found.codes, *found.columns.values())) / 1e6
    (seconds,) = best(lambda: ufim.pfim(db, **options), first=[seconds])
    return Usage(seconds, len(found), idle, peak, csr, result)


def _usage(db, **options):
    with tempfile.TemporaryDirectory() as folder:
        for name in ARRAYS:
            np.save(Path(folder, name), getattr(db, name))
        return Usage(*json.loads(python("-m", __name__, folder, json.dumps(options))))


def _peaks(title, usages):
    table = Table(
        title,
        "The peak resident size of a fresh process that loads CSR arrays, builds a Database and "
        "runs `pfim` on the default threads. The allowance is 3 × CSR + result + 100 MB.",
        ["Workload", "CSR, MB", "Result, MB", "Peak, MB", "Share of the allowance"],
        each=at_most(1),
    )
    for label, used in usages.items():
        cells = list(map(number, (used.csr, used.result, used.peak)))
        table.add(label, cells, used.peak / (3 * used.csr + used.result + 100))
    return table


def overhead(inputs):
    """A tiny call, and the import."""
    timed = "The import is timed in a fresh process that has imported NumPy."
    table = Table("Fixed costs", timed, ["Call", "Milliseconds"], each=at_most(0.5))
    array = np.random.default_rng(inputs.variation or 0).random((100, 10))
    for min_support in (0.3, 0.15, 0.05):
        label = f"`pfim` on a 100 × 10 array, {len(ufim.pfim(array, min_support))} itemsets"
        table.add(label, [], 1000 * best(lambda s=min_support: ufim.pfim(array, s))[0])
    table.each = at_most(30)
    table.add("`import ufim`", [], 1000 * min(float(python("-c", IMPORT)) for _ in range(15)))
    yield table


def memory(inputs):
    """Peak memory on the workloads."""
    if not STATUS.exists():
        yield Skipped("Peak memory", f"there is no {STATUS}")
        return
    usages = {w.name: _usage(w.db, min_count=w.min_count, tau=w.tau) for w in inputs.workloads}
    yield _peaks("Peak memory", usages)


def scaling(inputs):
    """Time and memory for ten times the rows, up to 5 million."""
    if not STATUS.exists():
        yield Skipped("Ten times the rows", f"there is no {STATUS}")
        return
    table = Table(
        "Ten times the rows",
        "`pfim` on the default threads at one `min_support`, on generated data. Memory is the "
        "peak, less the idle interpreter's.",
        ["Growth", "Before", "After", "Ratio"],
        each=at_most(12),
    )
    usages = {}
    for shape in filter(inputs.wants, SHAPES):
        db = generated(shape, ROWS[-1], inputs.variation or 0)
        min_support = sized(shape, db[: ROWS[0]], 5000).min_count / ROWS[0]
        runs = {n: _usage(db[:n], min_support=min_support) for n in ROWS}
        usages |= {f"{shape}, {n:,} rows, {u.n_itemsets:,} itemsets": u for n, u in runs.items()}
        for (_, before), (n, after) in pairwise(runs.items()):
            times = before.seconds, after.seconds
            sizes = before.peak - before.idle, after.peak - after.idle
            label = f"{shape}, to {n:,} rows"
            table.add(f"{label}: time", list(map(duration, times)), times[1] / times[0])
            table.add(f"{label}: memory", [f"{number(s)} MB" for s in sizes], sizes[1] / sizes[0])
    yield table
    yield _peaks("Peak memory as the rows grow", usages)


SECTIONS = (overhead, memory, scaling)

if __name__ == "__main__":
    print(json.dumps(_mine_here(sys.argv[1], json.loads(sys.argv[2]))))
