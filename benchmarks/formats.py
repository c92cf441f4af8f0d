"""Reading data and writing results."""

import ast
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import ufim
from benchmarks.inputs import baskets, generated, labels, sized, split_rows
from benchmarks.report import Table, at_least, at_most, duration, number
from benchmarks.timing import best, call

TOKENS = {"pairs": "{}:{}", "spmf": "{}({})", "fimi": "{}", "baskets": "{}"}


def write_lines(db, path, form, prefix="", exact=False):
    """Write a line format. Probabilities get four decimals, as in most files, unless `exact`."""
    items = [f"{prefix}{label}" for label in labels(db).tolist()]
    values = list(map(str, (db.data if exact else db.data.round(4)).tolist()))
    if form == "pami":
        halves = (map("\t".join, split_rows(db, column)) for column in (items, values))
        lines = (f"{left}:{right}" for left, right in zip(*halves, strict=True) if left)
    else:
        tokens = list(map(TOKENS[form].format, items, values))
        lines = map(("," if form == "baskets" else " ").join, split_rows(db, tokens))
    path.write_text("\n".join(lines) + "\n")


def as_matrix(db):
    matrix = np.zeros((len(db), db.n_items))
    matrix[_row_numbers(db), db.indices] = db.data
    return matrix


def wide_table(db):
    return pa.table(list(as_matrix(db).T), [f"item{label}" for label in db.items])


def long_table(db):
    items = pa.array([f"item{label}" for label in db.items]).take(db.indices)
    return pa.table({"transaction": _row_numbers(db), "item": items, "probability": db.data})


def rounded(db):
    return ufim.Database.from_csr(db.indptr, db.indices, db.data.round(4), db.items)


def _row_numbers(db):
    return np.repeat(np.arange(len(db)), np.diff(db.indptr))


def _line_formats(path, seed):
    table = Table(
        "Reading line formats",
        "`ufim.read` with no options, on a file in the page cache.",
        ["Format", "MB", "Time", "MB/s"],
        each=at_least(100),
    )
    db, certain = rounded(generated("sparse", 100_000, seed)), baskets("sparse", 100_000, seed)
    for form in (*TOKENS, "pami"):
        for kind, prefix in (("integers", ""), ("names", "item")):
            source, label = certain if form in ("fimi", "baskets") else db, f"{form}, {kind}"
            write_lines(source, path, form, prefix)
            if not np.isclose(ufim.read(path).data.sum(), source.data.sum(), rtol=1e-12):
                table.disagreements.append(label)
            (seconds,), megabytes = best(partial(ufim.read, path)), path.stat().st_size / 1e6
            table.add(label, [number(megabytes), duration(seconds)], megabytes / seconds)
    return table


def _total_probability(table):
    return sum(pc.sum(c).as_py() for c in table.columns if pa.types.is_floating(c.type))


def _tables(path, seed):
    table = Table(
        "Reading tables",
        "`ufim.read`, which also checks the values and builds a Database, against pyarrow reading "
        "the same file into a Table. Both use all cores.",
        ["File", "ufim", "pyarrow", "Time ratio"],
        each=at_most(1.3),
    )
    libraries = {
        "CSV": (csv.write_csv, csv.read_csv),
        "Parquet": (parquet.write_table, parquet.read_table),
    }
    for n_rows in (2000, 200_000):
        for layout, shape in ((wide_table, "dense"), (long_table, "sparse")):
            content = layout(rounded(generated(shape, n_rows, seed)))
            for name, (write, read) in libraries.items():
                write(content, path)
                table.race(
                    f"{layout.__name__.replace('_table', '')} {name}, {len(content):,} rows",
                    call(ufim.read, path, answer=lambda db: db.data.sum()),
                    call(read, path, answer=_total_probability),
                    agree=partial(np.isclose, rtol=1e-12),
                )
    return table


def _options(n_rows, random):
    """Yield each option with a frame, its keywords, and the lines that do the same without it."""
    names = [f"item{at}" for at in range(40)]
    logits = pd.DataFrame(random.normal(size=(n_rows, 40)), columns=names)
    scores, counts = 1 / (1 + np.exp(-logits)), (logits - 1).clip(lower=0).mul(5).astype(int)
    by_item = pd.DataFrame(random.random((n_rows // 20, 500))).add_prefix("site")
    yield "`transpose`", by_item, {"transpose": True}, lambda f: f.T
    yield '`values="presence"`', counts, {"values": "presence"}, lambda f: f > 0
    yield '`values="logits"`', logits, {"values": "logits"}, lambda f: 1 / (1 + np.exp(-f))
    gappy = scores.mask(random.random(scores.shape) < 0.1)
    yield '`missing="unknown"`', gappy, {"missing": "unknown"}, lambda f: f.fillna(f.mean())

    top = np.array(names)[(random.integers(0, 40, (n_rows, 1)) + np.arange(3)) % 40]
    slots = pd.DataFrame(top).add_prefix("label")
    pairs = slots.join(pd.DataFrame(random.random((n_rows, 3))).add_prefix("p"))

    def stacked(frame, **columns):
        long = {name: frame.filter(regex=f"^{start}").stack() for name, start in columns.items()}
        long = {name: cells.reset_index(drop=True) for name, cells in long.items()}
        return pd.DataFrame({"tid": np.arange(n_rows).repeat(3), **long})

    keywords = {"item": "label*", "probability": "p*"}
    yield "pairs of columns", pairs, keywords, partial(stacked, item="label", prob="p")
    yield "a pattern", slots, {"item": "label*"}, partial(stacked, item="label")
    lists = pd.DataFrame({"items": [str(random.choice(999, 3).tolist()) for _ in range(n_rows)]})
    yield "lists in cells", lists, {}, lambda f: f["items"].map(ast.literal_eval)

    def binned(frame):
        bins = {name: pd.qcut(frame[name], 5) for name in names[:5]}
        return pd.get_dummies(frame.assign(**bins))

    def conditions(frame):
        met = {}
        for name in names[:5]:
            for cut in frame[name].quantile(np.arange(1, 10) / 10):
                met[f"{name}<={cut}"], met[f"{name}>{cut}"] = frame[name] <= cut, frame[name] > cut
        for job in frame.job.unique():
            met[f"job={job}"] = frame.job == job
            met[f"job!={job}"] = ~met[f"job={job}"]
        return pd.DataFrame(met)

    people = logits[names[:5]].assign(job=random.choice(names[:8], n_rows))
    yield "`bins`", people, {"bins": 5}, binned
    yield '`format="conditions"`', people, {"format": "conditions"}, conditions


def _layouts(_path, seed):
    table = Table(
        "Options for tables",
        "`Database` with the option, against the usual pandas or NumPy lines and then `Database`, "
        "on a frame of 100,000 rows (5,000 for `transpose`). Neither looks for exclusive groups.",
        ["Option", "ufim", "pandas", "Time ratio"],
        each=at_most(2),
    )
    build = partial(ufim.Database, exclusive=False)
    for label, frame, keywords, lines in _options(100_000, np.random.default_rng(seed)):
        table.race(
            label,
            call(build, frame, **keywords, answer=lambda db: db.data.sum()),
            call(lambda f, lines=lines: build(lines(f)), frame, answer=lambda db: db.data.sum()),
            agree=partial(np.isclose, rtol=1e-9),
        )
    return table


def reading(inputs):
    """Line formats in MB/s, tables against pyarrow alone, and their options against pandas."""
    with tempfile.TemporaryDirectory() as folder:
        for measure in (_line_formats, _tables, _layouts):
            yield measure(Path(folder, "data"), inputs.variation or 0)


def writing(inputs):
    """Results written, against pyarrow alone, and converted to frames."""
    large = sized("", generated("dense", 1000, inputs.variation or 0), 1_000_000).mine(n_jobs=-1)
    table = Table(
        "Writing results",
        "`Itemsets.write` against pyarrow writing a Table that is ready, with the same columns, "
        "and with the itemsets already joined into text for CSV.",
        ["File", "ufim", "pyarrow", "Time ratio"],
        each=at_most(2),
    )
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        for found in (large[:10_000], large[:1_000_000]):
            for name, write, read in (
                ("csv", csv.write_csv, csv.read_csv),
                ("parquet", parquet.write_table, parquet.read_table),
            ):
                found.write(ours, name)
                table.race(
                    f"{name}, {len(found):,} itemsets",
                    call(found.write, ours, name, answer=lambda _, read=read: read(ours)),
                    call(write, read(ours), theirs, answer=lambda _, read=read: read(theirs)),
                )
        yield table

        table = Table(
            f"Converting {len(found):,} itemsets",
            "Python's heap is what `tracemalloc` sees at its peak, NumPy's arrays included. An "
            "object for each itemset would take 32 bytes or more.",
            ["Call", "Time", "Python's heap, bytes per itemset"],
            each=at_most(31),
        )
        calls = {f"`{name}`": getattr(found, name) for name in ("to_arrow", "to_polars")}
        calls |= {f"`write`, {f}": partial(found.write, ours, f) for f in ("jsonl", "spmf")}
        for label, run in calls.items():
            (seconds,) = best(run)
            tracemalloc.start()
            run()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            table.add(label, [duration(seconds)], peak / len(found))
        table.add("`to_pandas`, a frozenset for each", [duration(*best(found.to_pandas))])
        yield table


SECTIONS = (reading, writing)
