"""Awkward shapes in partitions, on Dask's local scheduler, beside the same data in memory.

    python benchmarks/partitions.py                 every shape, at two sizes
    python benchmarks/partitions.py identical -s 1  the shapes with that word, at the first size

Each figure is from a process of its own: processor seconds, and its peak memory. Small data is
gathered by default, so "apriori" shows what the same shape costs when it stays in its partitions.
"""

# ruff: noqa: E402
import sys
from pathlib import Path

# A file in this folder has the name of Dask's package, which it must not hide.
sys.path[:] = [path for path in sys.path if Path(path).resolve() != Path(__file__).resolve().parent]

import argparse
import resource
import subprocess
import time

import numpy as np

WAYS = ("memory", "auto", "apriori")


def scores(n_rows, n_items):
    return np.random.default_rng(0).beta(0.5, 0.5, (n_rows, n_items))


def alike(n_rows, n_families=1, doubt=0.0, stray=0.0):
    """Six uncertain columns, and families of 24 that hold in the same rows."""
    random = np.random.default_rng(0)
    families = np.repeat(random.random((n_rows, n_families)) < 0.6, 24, axis=1)
    families |= random.random(families.shape) < stray
    return np.hstack([random.random((n_rows, 6)), np.abs(families - doubt)])


CLOSED = {"min_support": 0.1, "target": "closed"}
MAXIMAL = CLOSED | {"target": "maximal"}

# For a size of 1 or 10: the matrix, the number of partitions and the question.
SHAPES = {
    "50 x 5,000, more rows": lambda s: (scores(50 * s, 5000), 5, {"min_support": 0.4}),
    "50 x 5,000, more partitions": lambda s: (scores(50 * s, 5000), 5 * s, {"min_support": 0.4}),
    "tiny partitions": lambda s: (scores(500 * s, 12), 100 * s, {"min_support": 0.05}),
    "identical, closed": lambda s: (alike(20_000 * s), 5, CLOSED),
    "identical, maximal": lambda s: (alike(20_000 * s), 5, MAXIMAL),
    "identical in 3 families": lambda s: (alike(20_000 * s, 3), 5, CLOSED),
    "identical but for strays": lambda s: (alike(20_000 * s, stray=0.01), 5, MAXIMAL),
    "near-certain, closed": lambda s: (alike(20_000 * s, doubt=1e-9), 5, CLOSED),
    "hopeless: ones": lambda s: (np.ones((100 * s**3, 60)), 4, {"min_support": 0.5}),
    "hopeless: closed": lambda s: (
        np.full((1000 * s, 120), 0.999999),
        4,
        {"min_support": 0.5, "target": "closed"},
    ),
    "hopeless: 50 x 20,000": lambda s: (scores(50 * s, 20_000), 5, {"min_support": 0.2}),
}


def measure(shape, size, way):
    import dask.array as da

    import ufim.dask

    matrix, n_partitions, question = SHAPES[shape](size)
    array = da.from_array(matrix, (-(-len(matrix) // n_partitions), -1), name=False)
    started = time.process_time()
    try:
        if way == "memory":
            answer = f"{len(ufim.mine(matrix, **question)):,}"
        else:
            answer = f"{len(ufim.dask.mine(array, algorithm=way, **question)):,}"
    except ufim.TooManyItemsetsError:
        answer = "refused"
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF)
    megabytes = peak.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{answer} {seconds:6.2f} s {megabytes:5.0f} MB")


def in_a_process(shape, size, way, seconds):
    command = [sys.executable, __file__, shape, "--size", str(size), "--only", way]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return f"over {seconds:g} s"
    return done.stdout.strip() or done.stderr.strip().rpartition("\n")[2][:26]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("word", nargs="?", default="", help="only the shapes whose name has it")
    parser.add_argument("-s", "--size", type=int, choices=(1, 10), help="only this size")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--timeout", type=float, default=30, help="seconds for each figure")
    parser.add_argument("--only", choices=WAYS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        measure(arguments.word, arguments.size, arguments.only)
        return
    print(f"{'shape':28}{'size':>5}" + "".join(f"{way:>28}" for way in arguments.ways))
    for shape in (name for name in SHAPES if arguments.word in name):
        for size in [arguments.size] if arguments.size else (1, 10):
            cells = [in_a_process(shape, size, way, arguments.timeout) for way in arguments.ways]
            print(f"{shape:28}{size:5}" + "".join(f"{cell:>28}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
