"""Every feature and every way in, on a small and on a large input."""

import tempfile
import tracemalloc
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

import ufim
from benchmarks.formats import as_matrix, long_table, rounded, wide_table, write_lines
from benchmarks.inputs import generated, labels, sized, split_rows
from benchmarks.report import Table, at_least, at_most, duration, number
from benchmarks.timing import Side, best, python

SIZES = (200, 500), (100_000, 3000)  # rows, and about how many itemsets
SIDES = "antecedents", "consequents"
OPTIONS = (
    {},
    *({"measure": measure} for measure in ("expected", "normal", "poisson")),
    *({"target": target} for target in ("closed", "maximal")),
    *({"top_k": 100, "target": target} for target in ("frequent", "closed")),
    {"min_len": 4},
    {"max_len": 2},
    {"algorithm": "apriori"},
)


def _option_sets(workload):
    strongest = workload.db.items[np.bincount(workload.db.indices).argmax()]
    for options in (*OPTIONS, {"include": [strongest]}, {"exclude": [strongest]}):
        threshold = {} if "top_k" in options else {"min_count": workload.min_count}
        yield options, threshold | options


def _api(workload, folder):
    db, found = workload.db, workload.mine()
    for shown, options in _option_sets(workload):
        arguments = ", ".join(
            f"{k}={'[…]' if type(v) is list else repr(v)}" for k, v in shown.items()
        )
        yield f"`mine({arguments})`", partial(ufim.mine, db, **options)
    given = {"min_count": workload.min_count}
    yield "`count`", partial(ufim.count, db, **given)
    yield "`stream`", lambda: sum(map(len, ufim.stream(db, **given)))
    yield "`evaluate`, the itemsets of `mine()`", partial(ufim.evaluate, db, found, **given)
    level = np.array([db.codes(row.items) for row in found if len(row.items) == 2])
    yield "`apriori_gen`, the frequent pairs", partial(ufim.apriori_gen, level)
    for target in ("frequent", "closed", "maximal"):
        rules = partial(ufim.association_rules, workload.mine(target=target), 0.6)
        yield f"`association_rules`, {target}", rules
    yield "`Database.probabilities`", partial(db.probabilities, found[-1].items)
    rows = np.ascontiguousarray(as_matrix(db).T)
    yield "`frequentness`, every item", partial(ufim.frequentness, rows, workload.min_count)
    for function in (ufim.probabilistic_support, ufim.support_distribution):
        yield f"`{function.__name__}`, every item", partial(function, rows)
    for name in ("to_pandas", "to_polars", "to_arrow"):
        yield f"`{name}`", getattr(found, name)


def _write_files(db, folder):
    write_lines(db, folder / "pairs.dat", "pairs")
    np.save(folder / "matrix.npy", as_matrix(db))
    for layout, table in (("wide", wide_table(db)), ("long", long_table(db))):
        csv.write_csv(table, folder / f"{layout}.csv")
        parquet.write_table(table, folder / f"{layout}.parquet")
    return sorted(folder.iterdir())


def _ways_in(workload, folder):
    import polars
    from scipy.sparse import csr_array

    db, mine = workload.db, partial(ufim.pfim, min_count=workload.min_count)
    pairs = list(zip(labels(db).tolist(), db.data.tolist(), strict=True))
    data = {
        "Database": db,
        "NumPy array": as_matrix(db),
        "SciPy CSR": csr_array(as_matrix(db)),
        "list of dicts": list(map(dict, split_rows(db, pairs))),
    }
    for layout, table in (("wide", wide_table(db)), ("long", long_table(db))):
        frames = {"Arrow": table, "pandas": table.to_pandas(), "polars": polars.DataFrame(table)}
        data |= {f"{library}, {layout}": frame for library, frame in frames.items()}
    for label, source in data.items():
        yield label, partial(mine, source)
    for path in _write_files(db, folder):
        yield f"`{path.name}`", lambda path=path: mine(ufim.read(path))


def _commands(workload, folder):
    _write_files(workload.db, folder)
    threshold = ["--min-count", workload.min_count]

    def command(name, file, *words):
        shown = " ".join(str(getattr(w, "name", w)) for w in words if w not in threshold)
        label = f"`{f'ufim {name} {file} {shown}'.strip()}`"
        return label, partial(python, "-m", "ufim", name, folder / file, *words)

    for shown, _ in _option_sets(workload):
        words = [w for k, v in shown.items() for w in (f"--{k.replace('_', '-')}", *np.ravel(v))]
        yield command("mine", "pairs.dat", *threshold * ("top_k" not in shown), *words)
    for flag in ("--count", "--stream"):
        yield command("mine", "pairs.dat", *threshold, flag)
    for file, output in (("wide.csv", "out.csv"), ("long.parquet", "out.parquet")):
        yield command("mine", file, *threshold, "-o", folder / output)
    yield command("rules", "pairs.dat", *threshold, "--min-confidence", 0.6)
    yield command("info", "pairs.dat")
    data, saved, output = folder / "pairs.dat", folder / "saved.parquet", folder / "out.csv"
    ufim.association_rules(workload.mine(), 0.6).write(saved)
    yield command("evaluate", saved.name, data, "-o", output)
    yield command("predict", saved.name, data, "-o", output)
    yield command("surprising", "pairs.dat")
    yield command("contrast", "pairs.dat", "--outcome", workload.mine()[0].items[0])


def _small_and_large(inputs, title, timed, calls, is_one_answer=False):
    table = Table(title, f"{timed} Default threads, on generated dense data.", ["Call"])
    columns = []
    for n_rows, n_itemsets in SIZES:
        workload = sized("", rounded(generated("dense", n_rows, inputs.variation or 0)), n_itemsets)
        supports = np.sort(workload.mine().probabilistic_support)
        table.columns.append(f"{n_rows:,} rows, {len(supports):,} itemsets")
        columns.append([])
        with tempfile.TemporaryDirectory() as folder:
            for label, run in calls(workload, Path(folder)):
                if is_one_answer and not np.array_equal(
                    np.sort(run().probabilistic_support), supports
                ):
                    table.disagreements.append(label)
                columns[-1].append((label, duration(*best(run))))
    for (label, small), (_, large) in zip(*columns, strict=True):
        table.add(label, [small, large])
    return table


def features(inputs):
    """Each function and option of the API, and each kind of input."""
    yield _small_and_large(inputs, "Functions", "From a Database or a result in memory.", _api)
    timed = "A whole `pfim` call, with `read` for a file."
    yield _small_and_large(inputs, "Kinds of input", timed, _ways_in, is_one_answer=True)


def command_line(inputs):
    """Each command and option of the command line."""
    timed = "The whole process, with its output sent to a pipe or a file."
    yield _small_and_large(inputs, "Command line", timed, _commands)


def _columns(db):
    return dict(zip(db.items, np.ascontiguousarray(as_matrix(db).T), strict=True))


def _product(columns, items):
    return reduce(np.multiply, [columns[item] for item in items])


def _numpy_transform(db, itemsets, columns):
    out = np.empty((len(itemsets), len(db)))
    for row, items in zip(out, itemsets, strict=True):
        row[:] = _product(columns, items)
    return out.T


def _numpy_predict(db, rules, columns, k=5):
    """The k best scores of each row, by a loop over the rules. It does not say which gave them."""
    best = {}
    for antecedents, consequents, confidence in rules:
        scores = _product(columns, antecedents) * confidence
        for item in consequents:
            best[item] = np.maximum(best.get(item, 0), scores)
    scores = np.column_stack([values * (1 - columns[item]) for item, values in best.items()])
    ranked = -np.sort(-scores)[:, :k]
    return ranked[ranked > 0]


def _results(inputs):
    """Yield a label, data, itemsets and rules, for small and large inputs of both shapes."""
    for shape in ("dense", "sparse"):
        for n_rows, n_itemsets in (200, 500), (20_000, 3000):
            db = generated(shape, n_rows, inputs.variation or 0)
            found = ufim.mine(db, top_k=n_itemsets, measure="expected")
            yield f"{shape}, {n_rows:,} rows", db, found, ufim.association_rules(found, 0.1)


def _same_numbers(ours, theirs):
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-12, atol=0)


def _labelled(inputs):
    """The same data with numbers for labels, and with text."""
    numbered = generated("dense", 200, inputs.variation or 0)
    named = ufim.Database(as_matrix(numbered), [f"item {item}" for item in numbered.items])
    return ("numbers", numbered), ("text", named)


def _loading(inputs, path):
    timed = "A Parquet result from the page cache, beside `pyarrow.parquet.read_table`."
    table = Table("Loading", timed, ["Result", "ufim", "pyarrow", "Ratio"], each=at_most(1.5))
    for kind, db in _labelled(inputs):
        for n_itemsets, n_to_split in (100, 100), (500_000, 20_000):
            found = ufim.mine(db, top_k=n_itemsets)
            for result in found, ufim.association_rules(found[:n_to_split], 0.1):
                result.write(path)
                sides = (Side(partial(read, path), len) for read in (ufim.load, parquet.read_table))
                table.race(f"{len(result):,} {type(result).__name__.lower()} of {kind}", *sides)
    return table


def _arrow_csv(table, path):
    """Arrow writes no lists as CSV, so each set is first joined into a text."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name in SIDES:
        columns[name] = pc.binary_join(table[name].cast(pa.list_(pa.string())), " ")
    csv.write_csv(pa.table(columns), path)


def _writing(inputs, folder):
    timed = "Both sides of the rules and two measures. pyarrow has them in a table already."
    columns = ["Result", "ufim", "pyarrow", "Ratio"]
    table = Table("`write(columns=…)`", timed, columns, each=at_most(1.3))
    names = [*SIDES, "support", "confidence"]
    formats = {
        "csv": (_arrow_csv, csv.read_csv),
        "parquet": (parquet.write_table, parquet.read_table),
    }
    for kind, db in _labelled(inputs):
        for n_itemsets in 1000, 30_000:
            rules = ufim.association_rules(ufim.mine(db, top_k=n_itemsets), 0.1)
            ready = rules.to_arrow().select(names)
            for format, (write, read) in formats.items():
                path = folder / f"rules.{format}"

                def written(_, read=read, path=path):
                    return read(path)["confidence"].to_numpy()

                table.race(
                    f"{len(rules):,} rules of {kind}, {format}",
                    Side(partial(rules.write, path, columns=names), written),
                    Side(partial(write, ready, path), written),
                    agree=np.array_equal,
                )
    return table


def storing(inputs):
    """Writing a result, and loading it."""
    with tempfile.TemporaryDirectory() as folder:
        yield _writing(inputs, Path(folder))
        yield _loading(inputs, Path(folder, "result.parquet"))


def _scores(predictions):
    return predictions["score"].to_numpy()


def _first_call(result, method, db):
    """Apply a selection of all the rows, which has nothing prepared."""
    return getattr(result[:], method)(db, n_jobs=1)


def _allocated(run):
    """The most bytes that NumPy and Python hold during a run, and the bytes of its Arrow table."""
    tracemalloc.start()
    table = run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, table.nbytes


def applying(inputs):
    """Applying a result to new rows."""
    timed = (
        "One thread, on a Database. NumPy has its columns and a list of the result's rows ready."
    )
    columns = ["Data", "ufim", "NumPy", "Speed-up"]
    first = f"{timed} The time includes preparing the result, which later calls are spared."
    transform = Table("`transform`", first, columns, each=at_least(2))
    predict = Table("`predict`, first call", first, columns, each=at_least(10))
    again = Table("`predict`, later calls", timed, columns, each=at_least(10))
    timed = "A dict against 1,000 rules that have been applied before."
    one_row = Table("`predict`, one row", timed, ["Data", "ms"], each=at_most(1))
    timed = "Megabytes: the peak of a later call, its output, and a float for each row and rule."
    memory = Table("`predict`, memory", timed, ["Data", "Peak", "Output", "Rows × rules"])
    for label, db, found, rules in _results(inputs):
        columns = _columns(db)
        transform.race(
            f"{label}, {len(found):,} itemsets",
            Side(partial(_first_call, found, "transform", db), np.asarray),
            Side(partial(_numpy_transform, db, list(found.itemsets), columns), np.asarray),
            agree=_same_numbers,
        )
        listed = [(rule.antecedents, rule.consequents, rule.confidence) for rule in rules]
        loop = Side(partial(_numpy_predict, db, listed, columns), np.asarray)
        later_call, case = partial(rules.predict, db, n_jobs=1), f"{label}, {len(rules):,} rules"
        first_call = partial(_first_call, rules, "predict", db)
        predict.race(case, Side(first_call, _scores), loop, agree=_same_numbers)
        again.race(case, Side(later_call, _scores), loop, agree=_same_numbers)
        sizes = *_allocated(later_call), 8 * len(db) * len(rules)
        memory.add(case, [number(size / 1e6) for size in sizes])
        row = {item: values[0] for item, values in columns.items() if values[0]}
        if len(rules) >= 1000:
            one_row.add(label, [], 1000 * best(partial(rules[:1000].predict, [row]))[0])
    yield from (transform, predict, again, one_row, memory)


SECTIONS = (features, storing, applying, command_line)
