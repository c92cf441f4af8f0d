"""Run awkward shapes at one size and at ten times it, and questions that must be refused.

    python -m benchmarks.growth [NAME ...]

Each run has a process of its own and one thread. Times are wall seconds, and memory is what
the call adds to the process's peak. "Job" says by how much the larger run's work has to grow.
"""

import argparse
import io
import json
import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import ufim

SECONDS_ALLOWED = 20
BYTES_ALLOWED = 6 << 30


class Shape(NamedTuple):
    """`data` makes the input from a size; `ask` takes that input and returns a call to time."""

    name: str
    data: Callable[[int], Any]
    ask: Callable[[Any], Callable[[], Any]]
    size: int
    job: int = 10


def random():
    return np.random.default_rng(0)


def beta(n_rows, n_columns):
    return random().beta(0.5, 0.5, (n_rows, n_columns))


def uniform(n_rows, n_columns, low=0.0):
    return random().uniform(low, 1, (n_rows, n_columns))


def nearly(truth):
    return np.where(truth, 1 - 1e-9, 1e-9)


def alike(n_rows, n_alike=22, n_others=8):
    """Booleans whose first columns are all the same."""
    truth = uniform(n_rows, n_alike + n_others) < 0.3
    truth[:, :n_alike] = truth[:, :1]
    return truth


def always_true(n_columns):
    truth = uniform(50, n_columns) < 0.3
    truth[:, : n_columns * 2 // 5] = True
    return truth


def pairs_under_parents(n_items):
    parents = {item: f"pair {item // 2}" for item in range(n_items)}
    return ufim.Database([range(n_items)] * 5).with_hierarchy(parents)


def here(function, *arguments, **options):
    return lambda data: partial(function, ufim.Database(data), *arguments, n_jobs=1, **options)


def on_dask(n_partitions, *arguments, **options):
    def ask(data):
        import dask.array

        rows = dask.array.from_array(data, (-(-len(data) // n_partitions(len(data))), -1))
        return partial(ufim.dask.mine, rows, *arguments, n_jobs=1, **options)

    return ask


def info(data):
    from ufim.cli.overview import overview

    db = ufim.Database(data)
    return lambda: list(overview(db, {}))


def evaluate_all(data):
    found = ufim.pfim(data, min_count=1)
    return partial(ufim.evaluate, data, found, n_jobs=1)


def repeated(data):
    db = ufim.Database(data)
    return lambda: sum(ufim.count(db, 0.4, n_jobs=1) for _ in range(20))


def with_text_ids(n_rows):
    """A database with an id and a note for each row, whose metadata is in ten chunks."""
    import pyarrow as pa

    names = [f"row {row}" for row in range(n_rows // 10)]
    table = pa.table({"id": names, "note": names, "a": random().random(len(names))})
    part = ufim.Database(table, transaction="id", ignore="note")
    return ufim.Database.concat([part] * 10)


def windows(db):
    """Cut the whole database into slices of 1,000 rows."""
    starts = range(0, len(db), 1000)
    return lambda: sum(len(db[start : start + 1000]) for start in starts)


def own_labels(n_parts):
    """Databases that share no item."""
    return [
        ufim.Database([[f"item {item} of {part}" for item in range(100)]])
        for part in range(n_parts)
    ]


def own_groups(n_parts, n_groups):
    """Databases that share no item, each with exclusive pairs."""
    parts = []
    for part in range(n_parts):
        items = range(2 * n_groups * part, 2 * n_groups * (part + 1))
        pairs = [items[at : at + 2] for at in range(0, len(items), 2)]
        parts.append(ufim.Database([dict.fromkeys(items, 0.5)], exclusive=pairs))
    return parts


def concat(parts):
    return partial(ufim.Database.concat, parts)


def contrast_ids(n_rows):
    """Ask what marks each row, as if its id were a class."""
    ids = [f"row {row}" for row in range(n_rows)]
    return partial(ufim.contrast, ufim.Database(uniform(n_rows, 10)), ids, n_jobs=1)


def sparse_json(n_rows):
    """Records {tag: p}, with eight tags each out of a quarter as many tags as rows."""
    tags = random().integers(0, n_rows // 4, (n_rows, 8)).tolist()
    return "".join(json.dumps({f"t{tag}": 0.5 for tag in row}) + "\n" for row in tags).encode()


def sheet_with_stray_cell(n_rows):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [["a", "b"], *uniform(n_rows, 2).tolist()]:
        book.active.append(row)
    book.active["XFD1"] = " "
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def reading(content):
    return lambda: ufim.read(io.BytesIO(content), n_jobs=1)


def long_label(length):
    """The length of the repr of a result, one of whose items has a label of this length."""
    found = ufim.mine([["x" * length, "y", "z"]], 0.5)
    return lambda: len(repr(found))


mine, count = partial(here, ufim.mine), partial(here, ufim.count)
closed = partial(mine, target="closed")

SHAPES = [
    Shape("50 rows, pairs", partial(beta, 50), count(min_count=1, max_len=2), 800, 100),
    Shape("50 rows, at 0.4", partial(beta, 50), mine(0.4), 2000, 100),
    Shape("50 rows, top 1,000", partial(beta, 50), mine(top_k=1000), 2000, 100),
    Shape("near-certain", lambda n: nearly(uniform(n, 12) < 0.6), mine(0.15), 20_000),
    Shape("near-certain, alike, closed", lambda n: nearly(alike(n)), closed(0.2), 10_000),
    Shape("alike, closed", lambda m: alike(1000, m), closed(0.05), 200),
    Shape("always true, top 10,000", always_true, mine(top_k=10_000), 2000),
    Shape(
        "always true, closed", lambda m: alike(1000, m) | (np.arange(m + 8) < m), closed(0.05), 200
    ),
    Shape("certain ties, top 10", lambda m: np.ones((5, m)), mine(top_k=10, min_len=5), 75),
    Shape(
        "uncertain ties, top 10",
        lambda m: np.full((5, m), 1 - 1e-5),
        mine(top_k=10, min_len=5),
        60,
        100,
    ),
    Shape("top 10 of 6 items", lambda n: uniform(n, 60, 0.8), mine(top_k=10, min_len=6), 100),
    Shape("constant, top 10", lambda m: np.full((100, m), 0.9), mine(top_k=10, min_len=7), 80, 100),
    Shape("constant, top 10,000", lambda m: np.full((50, m), 0.9), mine(top_k=10_000), 20_000),
    Shape("constant, top 10 closed", lambda m: np.full((1000, m), 0.999999), closed(top_k=10), 120),
    Shape(
        "certain ties, top 10, level-wise",
        lambda m: np.ones((5, m)),
        mine(top_k=10, min_len=5, algorithm="apriori"),
        75,
        100,
    ),
    Shape("tau 0.9", lambda n: uniform(n, 14), mine(0.05, max_len=4), 20_000),
    Shape("tau 1e-12", lambda n: uniform(n, 14), mine(0.05, max_len=4, tau=1e-12), 20_000),
    Shape("tau 1 - 1e-12", lambda n: uniform(n, 14), mine(0.05, max_len=4, tau=1 - 1e-12), 20_000),
    Shape("20 counts", lambda n: uniform(n, 10), repeated, 100_000),
    Shape("evaluate", lambda m: np.ones((8, 16 + 3 * m // 10)), evaluate_all, 1, 8),
    Shape(
        "evaluate one long itemset",
        lambda m: uniform(200, m, 0.999),
        lambda data: partial(ufim.evaluate, data, [range(data.shape[1])]),
        300,
    ),
    Shape("info, one line", lambda m: [range(m)], info, 200),
    Shape("info, tall", lambda n: uniform(n, 100), info, 30_000),
    Shape("a long label's repr", int, long_label, 2000, 1),
    Shape("windows, text ids", with_text_ids, windows, 100_000),
    Shape("windows, a matrix", lambda n: ufim.Database(uniform(n, 200)), windows, 6000),
    Shape("concat, own labels", own_labels, concat, 30),
    Shape("concat, many groups", partial(own_groups, 2), concat, 250),
    Shape("concat, own groups", lambda n: own_groups(n, 5), concat, 100),
    Shape("sparse JSON", sparse_json, reading, 20_000),
    Shape("refuse a stray cell in a workbook", sheet_with_stray_cell, reading, 6000),
    Shape("refuse ids as an outcome", int, contrast_ids, 1000),
    Shape("Dask, 50 rows, at 0.4", partial(beta, 50), on_dask(lambda n: 5, 0.4), 500, 100),
    Shape("Dask, tiny partitions", lambda n: uniform(n, 10), on_dask(lambda n: n // 5, 0.2), 100),
    Shape(
        "Dask, alike, closed",
        lambda m: alike(1000, m) * 1.0,
        on_dask(lambda n: 4, 0.05, target="closed"),
        24,
    ),
    Shape(
        "alike, top 10, in passes",
        lambda m: alike(1000, m) * 1.0,
        on_dask(lambda n: 4, top_k=10, min_len=10, algorithm="apriori"),
        24,
        100,
    ),
    Shape("refuse closed", lambda m: np.full((1000, m), 0.999999), closed(0.5), 120),
    Shape("refuse maximal", lambda m: np.full((1000, m), 0.99), mine(0.5, target="maximal"), 120),
    Shape("refuse 50 rows", partial(beta, 50), mine(0.2), 20_000),
    Shape("refuse tall", lambda n: uniform(n, 100, 0.5), mine(0.05), 20_000),
    Shape("refuse under a hierarchy", pairs_under_parents, closed(0.5), 60),
    Shape("refuse wide partitions", partial(beta, 1000), on_dask(lambda n: 4, 0.05), 4500),
    Shape("refuse on Dask", lambda m: np.ones((100, m)), on_dask(lambda n: 4, 0.5), 60),
    Shape("refuse 50 rows on Dask", partial(beta, 50), on_dask(lambda n: 5, 0.15), 8000),
    Shape(
        "refuse in passes",
        lambda m: np.ones((100, m)),
        on_dask(lambda n: 4, 0.5, algorithm="apriori"),
        60,
    ),
    Shape(
        "refuse closed in passes",
        lambda m: np.full((1000, m), 0.999999),
        on_dask(lambda n: 4, 0.5, target="closed", algorithm="apriori"),
        120,
    ),
    Shape(
        "refuse 50 rows in passes",
        partial(beta, 50),
        on_dask(lambda n: 5, 0.15, algorithm="apriori"),
        8000,
    ),
]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def serve(shape, size, sender):
    resource.setrlimit(resource.RLIMIT_AS, (BYTES_ALLOWED, BYTES_ALLOWED))
    call = shape.ask(shape.data(size))
    signal.setitimer(signal.ITIMER_PROF, SECONDS_ALLOWED)  # which ends the process
    before, start = peak_megabytes(), time.perf_counter()
    try:
        result = call()
        outcome = f"{result if isinstance(result, int) else len(result):,}"
    except ValueError:  # of which TooManyItemsetsError is one
        outcome = "refused"
    except MemoryError:
        outcome = "no memory"
    sender.send((time.perf_counter() - start, peak_megabytes() - before, outcome))


def measure(shape, size):
    """The seconds, the megabytes and the outcome; or None if it takes too long."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=serve, args=(shape, size, sender))
    child.start()
    sender.close()
    child.join()
    return None if child.exitcode == -signal.SIGPROF else receiver.recv()


def cell(run):
    return "{:.3f} s, {:,.0f} MB, {}".format(*run) if run else f"over {SECONDS_ALLOWED} s"


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the rows whose names hold a NAME")
    names = parser.parse_args(arguments).names or [""]
    print("| Shape | Size | At that size | At ten times it | Growth | Job |\n|" + "---|" * 6)
    for shape in SHAPES:
        if any(name in shape.name for name in names):
            small = measure(shape, shape.size)
            large = small and measure(shape, 10 * shape.size)
            growth = f"{large[0] / small[0]:.0f}" if large else ""
            cells = shape.name, f"{shape.size:,}", cell(small), cell(large), growth, shape.job
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())
