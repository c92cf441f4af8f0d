"""`surprising` and `contrast`: their speed, and how often they find something in noise."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from statistics import NormalDist

import numpy as np

import ufim
from benchmarks.formats import as_matrix
from benchmarks.inputs import baskets, generated
from benchmarks.report import Skipped, Table, at_least, at_most, duration
from benchmarks.timing import PEER_LIMIT, Side, best, first_run, timed

N_SHUFFLES = 200
MOST_CELLS = 10_000_000  # of a frame for pysubgroup

# pysubgroup needs NumPy 1, and so an environment of its own.
PYSUBGROUP_PYTHON = os.getenv("PYSUBGROUP_PYTHON")
PYSUBGROUP_SEARCHES = "Apriori()", "DFS(ps.BitSetRepresentation)", "BestFirstSearch()", "GpGrowth()"
PYSUBGROUP = """
import json, sys, time
import numpy as np, pandas as pd, pysubgroup as ps

def search(table, depth):
    frame = pd.DataFrame(np.asfortranarray(table), columns=list(map(str, range(table.shape[1]))))
    start = time.perf_counter()
    selectors = [ps.EqualitySelector(name, True) for name in frame.columns[:-1]]
    target = ps.BinaryTarget(frame.columns[-1], True)
    task = ps.SubgroupDiscoveryTask(frame, target, selectors, ps.WRAccQF(), 20, depth)
    found = ps.{search}.execute(task)
    return time.perf_counter() - start, [row[0] for row in found.results]

table = np.load(sys.argv[1])
search(table[:: len(table) // 100, -8:], 3)  # compiles Apriori's kernel
runs = [search(table, 4)]
while sum(seconds for seconds, _ in runs) < 1:
    runs.append(search(table, 4))
print(json.dumps(min(runs)))
"""

# A Python that has ufim 0.2.0, whose test knew neither soft scores nor clusters.
OLD_PYTHON = os.getenv("UFIM_0_2_PYTHON")
# Prints a call's least seconds, its rows, and the peak MB above that of the imports.
ONE_CALL = """
import copy, json, pickle, re, sys, time
import ufim

def peak():
    return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) / 1e3

ufim.surprising([[0, 1]] * 9)
idle, times = peak(), []
name, data, options = pickle.load(open(sys.argv[1], "rb"))
db = ufim.Database.from_csr(*data) if isinstance(data, tuple) else ufim.Database(data)
while sum(times) < 0.5:
    start = time.perf_counter()
    found = getattr(ufim, name)(copy.copy(db), n_jobs=1, **options)
    times.append(time.perf_counter() - start)
print(json.dumps([min(times), len(found), peak() - idle]))
"""


def _scores(inputs):
    """The standard workloads, then a model's wide scores."""
    for workload in inputs.workloads:
        yield workload.name, workload.db
    if (wide := inputs.shared_module("scores")) and not inputs.fimi:
        for name in filter(inputs.wants, wide.WORKLOADS):
            yield name, ufim.Database(wide.build(wide.WORKLOADS[name]))


def _mine_and_test(db, leverage):
    options = {"measure": "expected", "max_len": 4, "n_jobs": 1}
    return ufim.significance(ufim.mine(copy(db), leverage, **options), clusters=False, n_jobs=1)


def _best_of(tested, db, leverage):
    """What `surprising` would keep of these."""
    kept = tested[(tested.adjusted_p_value <= 0.05) & (tested.leverage >= leverage * (1 - 1e-9))]

    def holds_implied_item(itemset):
        whole = db.probabilities(itemset)
        return any(np.array_equal(whole, db.probabilities(set(itemset) - {x})) for x in itemset)

    return sorted((row.leverage for row in kept if not holds_implied_item(row.items)), reverse=True)


def surprising(inputs):
    """`surprising` against `mine` with the right threshold, followed by `significance`."""
    table = Table(
        "Surprising itemsets",
        "The best 100 of up to four items, on one thread. `mine` is told the last one's leverage, "
        "which no user knows, as its least expected support.",
        ["Workload", "`surprising`", "`mine` and `significance`", "Speed-up"],
        each=at_least(2),
    )
    for name, db in _scores(inputs):
        ours = Side(
            lambda db=db: ufim.surprising(copy(db), clusters=False, n_jobs=1),
            lambda found: found.leverage,
        )
        if not len(found := ours.run()):
            table.add(f"{name} (nothing found)", [duration(*best(ours.run)), ""])
            continue
        last = found.leverage[-1]
        theirs = Side(partial(_mine_and_test, db, last), partial(_best_of, db=db, leverage=last))
        if _are_too_many(db, last):
            (seconds,) = best(ours.run)
            cells = [duration(seconds), duration(np.inf)]
            table.add(f"{name} (answer not compared)", cells, PEER_LIMIT / seconds, True)
        else:
            agree = lambda a, b: np.allclose(a, b[:100], 1e-9, 0)  # noqa: E731
            table.race(name, ours, theirs._replace(is_peer=True), agree=agree)
    yield table


def _are_too_many(db, min_support):
    """Whether `mine` refuses the question, or alone takes longer than a peer may."""

    def run():
        with suppress(ufim.TooManyItemsetsError):
            return len(ufim.mine(db, min_support, measure="expected", max_len=4, n_jobs=1))

    return first_run(Side(run, lambda n_itemsets: n_itemsets, is_peer=True))[1] is None


def _planted(matrix, seed):
    """An outcome that three pairs of fairly common items raise."""
    random = np.random.default_rng(seed)
    common = np.argsort(np.abs(matrix.mean(axis=0) - 0.4))[:20]
    pairs = random.choice(common, (3, 2), replace=False)
    return random.random(len(matrix)) < 0.1 + 0.25 * matrix[:, pairs].all(axis=2).sum(axis=1)


def _pysubgroup(table):
    """The name, the seconds and the qualities of its fastest exhaustive search, or None."""
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "table.npy"), table)
        for search in PYSUBGROUP_SEARCHES:
            command = [PYSUBGROUP_PYTHON, "-c", PYSUBGROUP.format(search=search), path]
            limit = 10 + min([PEER_LIMIT, *(2 * run[0] for run in runs)])
            with suppress(subprocess.TimeoutExpired):
                done = subprocess.run(command, check=True, capture_output=True, timeout=limit)
                runs.append((*json.loads(done.stdout.splitlines()[-1]), search.partition("(")[0]))
    return min(runs, default=None)


def contrast(inputs):
    """`contrast` on certain data against pysubgroup."""
    if PYSUBGROUP_PYTHON is None:
        yield Skipped("contrast", "PYSUBGROUP_PYTHON names no Python that has pysubgroup")
        return
    table = Table(
        "Contrasts",
        "The best 20 subgroups of up to four items by weighted relative accuracy, with `alpha=1`, "
        "on one thread. Both sides start from a table of bools, with a planted outcome.",
        ["Data", "`contrast`", "pysubgroup", "Its fastest search", "Speed-up"],
        each=at_least(20),
    )
    drawn = {f"dense, {n:,} rows": baskets("dense", n) for n in (500, 100_000)}
    coins = np.random.default_rng(0).random((1000, 20)) < 0.4
    drawn = {"20 independent items, 1,000 rows": ufim.Database(coins)} | drawn
    drawn = {name: db for name, db in drawn.items() if inputs.wants(name)}
    for name, db in (drawn | inputs.certain).items():
        if len(db) * db.n_items > MOST_CELLS:
            continue
        matrix = as_matrix(db).astype(bool)
        outcome = _planted(matrix, inputs.variation or 0)
        ours = partial(ufim.contrast, matrix, outcome, alpha=1, max_len=4, distinct=False, n_jobs=1)
        (seconds,) = best(ours)
        theirs = _pysubgroup(np.column_stack([matrix, outcome]))
        if theirs is None:
            table.add(name, [duration(seconds), duration(np.inf), ""], PEER_LIMIT / seconds, True)
        elif np.allclose(ours().leverage, sorted(theirs[1], reverse=True), 1e-9, 0):
            cells = [duration(seconds), duration(theirs[0]), theirs[2]]
            table.add(name, cells, theirs[0] / seconds)
        else:
            table.disagreements.append(name)
    yield table


def shuffled(matrix, strata, random):
    """Each column shuffled on its own, within each stratum."""
    result = np.empty_like(matrix)
    for stratum in np.unique(strata):
        result[strata == stratum] = random.permuted(matrix[strata == stratum], axis=0)
    return result


def _to_shuffle(inputs):
    yield "drawn scores", as_matrix(generated("dense", 1000, inputs.variation or 0))[:, :16]
    yield "drawn baskets", as_matrix(baskets("dense", 1000, inputs.variation or 0))[:, :16]
    if inputs.shared_module("workloads"):
        for name in ("chexnet", "moss"):
            yield name, as_matrix(inputs.standard(name).db)
        yield "groceries", as_matrix(ufim.read(inputs.shared / "data/real/groceries.csv"))


def false_findings(inputs):
    """How often `surprising` and `contrast` find something in shuffled columns."""
    table = Table(
        "False findings",
        f"The share of {N_SHUFFLES} shuffles in which anything is found, at `alpha=0.05`. Strata "
        "follow the rows' totals, and the outcome's rate differs among them, so that ignoring "
        "them would find much.",
        ["Data", "Function", "One run", "Runs that find something, %"],
        each=at_most(5),
    )
    for name, matrix in _to_shuffle(inputs):
        for n_strata in (1, 8) if inputs.wants(name) else ():
            random = np.random.default_rng(inputs.variation or 0)
            strata = np.argsort(np.argsort(matrix.sum(axis=1))) * n_strata // len(matrix)
            outcome = random.random(len(matrix)) < 0.1 + 0.5 * (strata + 0.5) / n_strata
            runs = {"surprising": [], "contrast": []}
            for _ in range(N_SHUFFLES):
                db = ufim.Database(shuffled(matrix, strata, random))
                for function, arguments in (("surprising", [db]), ("contrast", [db, outcome])):
                    given = None if n_strata == 1 else strata
                    run = partial(getattr(ufim, function), *arguments, strata=given)
                    seconds, found = timed(run)
                    runs[function].append((seconds, len(found) > 0))
            for function, results in runs.items():
                seconds, share = np.mean(results, axis=0)
                label = name if n_strata == 1 else f"{name}, {n_strata} strata"
                table.add(label, [f"`{function}`", duration(seconds)], 100 * share)
    yield table


def nothing_to_find(inputs):
    """How soon `surprising` ends where the columns are shuffled."""
    table = Table(
        "Nothing to find",
        "`surprising` with its defaults, once, on shuffled columns, where the bar never rises.",
        ["Workload", "Time", "Result"],
    )
    random = np.random.default_rng(inputs.variation or 0)
    for name, db in _scores(inputs):
        # Each item's entries move to rows drawn without replacement.
        order = np.argsort(db.indices, kind="stable")
        counts = np.bincount(db.indices)
        rows = np.concatenate([random.choice(len(db), n, replace=False) for n in counts])
        by_row = order[np.argsort(rows, kind="stable")]
        indptr = np.searchsorted(np.sort(rows), np.arange(len(db) + 1))
        noise = ufim.Database.from_csr(indptr, db.indices[by_row], db.data[by_row])
        seconds, found = timed(partial(ufim.surprising, noise))
        table.add(
            name, [duration(seconds), f"{len(found)} of up to {found.parameters['max_len']} items"]
        )
    yield table


def exhaustive(inputs):
    """Findings in noise against NumPy's sums of every four columns."""
    if not (wide := inputs.shared_module("scores")):
        yield Skipped("Exhaustive findings", "there is no scores.py")
        return
    table = Table(
        "Exhaustive findings",
        "Up to four items in noise, where the bar never rises, on one thread. NumPy only takes the "
        "sums of every four columns, by matrix products in float32.",
        ["Scores", "Function", "Time over NumPy's"],
        each=at_most(1),
    )
    for n_rows, n_items in wide.NOISE:
        ratios = wide.compare_on_noise(n_rows, n_items, inputs.variation or 0)
        for function, ratio in zip(("surprising", "contrast"), ratios, strict=True):
            table.add(f"{n_rows:,} × {n_items}", [f"`{function}`"], ratio)
    yield table


def _calls(inputs):
    """Each workload as arrays, with the name and the options of both searches."""
    random = np.random.default_rng(inputs.variation or 0)
    for name, db in _scores(inputs):
        is_dense = len(db.data) == len(db) * db.n_items
        data = as_matrix(db).astype(np.float32) if is_dense else (db.indptr, db.indices, db.data)
        common = np.argsort(np.abs(np.bincount(db.indices, db.data) / len(db) - 0.4))[:12]
        pairs = random.choice(common, (3, 2), replace=False)
        raised = sum(db.probabilities([db.items[code] for code in pair]) for pair in pairs)
        outcome = random.random(len(db)) < 0.1 + 0.25 * raised
        yield name, len(db), "surprising", data, {}
        yield name, len(db), "contrast", data, {"outcome": outcome, "distinct": False}


def _one_call(python, function, data, options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "call.pickle")).write_bytes(pickle.dumps((function, data, options)))
        command = [python, "-c", ONE_CALL, path]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def plentiful(inputs):
    """Where findings are plentiful, the time over that of 0.2.0."""
    if OLD_PYTHON is None:
        yield Skipped("Plentiful findings", "UFIM_0_2_PYTHON names no Python that has ufim 0.2.0")
        return
    table = Table(
        "Plentiful findings",
        "Time over 0.2.0's on one thread, where all of `top_k` are found; `contrast` has "
        "`distinct=False`.",
        ["Workload", "Function", "0.2.0", "With `clusters=False`", "By default"],
        each=at_most(1.5),
    )
    for name, _, function, data, options in _calls(inputs):
        ours, n_found, _ = _one_call(sys.executable, function, data, options)
        if n_found == (20 if options else 100):
            plain = _one_call(sys.executable, function, data, options | {"clusters": False})[0]
            known = {key: value for key, value in options.items() if key != "distinct"}
            try:
                old = _one_call(OLD_PYTHON, function, data, known)[0]
            except subprocess.CalledProcessError:  # 0.2.0 refuses some of these questions
                yield Skipped(f"`{function}` on {name}", "0.2.0 gave no answer")
                continue
            table.add(name, [f"`{function}`", duration(old), f"{plain / old:.2f}"], ours / old)
    yield table


def grouped(inputs):
    """What a few strata or clusters cost in time and memory."""
    if sys.platform != "linux":
        yield Skipped("Strata and clusters", "the peak memory is read from /proc")
        return
    table = Table(
        "Strata and clusters",
        "Random groups over none, on one thread. Memory is a fresh process's peak, with the data. "
        "Clusters that leave fewer findings lower the bar, and so lengthen the search.",
        ["Workload", "Function", "Groups", "Rows found", "Memory over none", "Time over none"],
        each=at_most(1.5),
    )
    random = np.random.default_rng(inputs.variation or 0)
    for name, n_rows, function, data, options in _calls(inputs):
        options |= {"clusters": False}
        seconds, n_found, memory = _one_call(sys.executable, function, data, options)
        for option, n_groups in (("strata", 5), ("clusters", 40)):
            groups = {option: random.integers(n_groups, size=n_rows)}
            used = _one_call(sys.executable, function, data, options | groups)
            cells = [f"`{function}`", f"{n_groups} {option}", f"{used[1]} for {n_found}"]
            table.add(name, [*cells, f"{used[2] / memory:.2f}"], used[0] / seconds)
    yield table


def distinct(inputs):
    """`contrast` with its defaults on the raw Adult table."""
    if not (path := inputs.shared / "data/real/adult.csv.gz").exists():
        yield Skipped("Distinct contrasts", f"there is no {path}")
        return
    import pandas as pd

    table = Table("Distinct contrasts", "On one thread, from a frame.", ["Outcome", "Time", "Rows"])
    adult = pd.read_csv(path, skipinitialspace=True)
    for outcome in ("Salary", "hours-per-week"):
        seconds, found = timed(partial(ufim.contrast, adult, outcome, n_jobs=1))
        table.add(outcome, [duration(seconds), str(len(found))])
    yield table


def _series(random, n_rows, autocorrelation):
    """Twelve independent series with the variance 1."""
    values = random.normal(size=(n_rows, 12))
    for row in range(1, n_rows):
        values[row] = (
            autocorrelation * values[row - 1] + (1 - autocorrelation**2) ** 0.5 * values[row]
        )
    return values


def dependent_rows(inputs):
    """How often `surprising` finds something in unrelated items whose rows are alike."""
    table = Table(
        "False findings in dependent rows",
        f"The share of {N_SHUFFLES} runs that find a pair among 12 unrelated items in 3,000 rows.",
        ["Rows", "Values", "With `clusters=False`, %", "Runs that find something, %"],
        each=at_most(10),
    )
    random, patients = np.random.default_rng(inputs.variation or 0), np.arange(3000) // 12
    draws = {
        f"autocorrelation {r}": (partial(_series, random, 3000, r), "auto")
        for r in (0, 0.8, 0.95, 0.99)
    }
    draws["250 patients, as `clusters`"] = (
        lambda: 0.7 * (random.normal(size=(250, 12))[patients] + random.normal(size=(3000, 12))),
        patients,
    )
    forms = {"marks": lambda x: x > 0.5, "scores": lambda x: 1 / (1 + np.exp(2 - 4 * x))}
    for name in filter(inputs.wants, draws):
        draw, clusters = draws[name]
        runs = [draw() for _ in range(N_SHUFFLES)]
        for form, convert in forms.items():
            naive, share = (
                100
                * np.mean(
                    [len(ufim.surprising(convert(x), max_len=2, clusters=c)) > 0 for x in runs]
                )
                for c in (False, clusters)
            )
            table.add(name, [form, f"{naive:.0f}"], share)
    yield table


def _calibrated_scores(random, separation, prevalence, lift):
    """Scores of 12 items in 2,000 rows, of which only the first two go together."""
    held = random.random((2000, 12)) < prevalence
    with_first, without = lift * prevalence, prevalence * (1 - lift * prevalence) / (1 - prevalence)
    held[:, 1] = random.random(2000) < np.where(held[:, 0], with_first, without)
    evidence = separation * (random.normal(size=held.shape) + separation * (held - 0.5))
    return 1 / (1 + (1 / prevalence - 1) * np.exp(-evidence))


def power(inputs):
    """How often a planted pair is found in a classifier's scores, and in those cut at 0.5."""
    table = Table(
        "Power on scores",
        f"The share of {N_SHUFFLES} runs that find a planted pair among 12 calibrated items.",
        ["Classifier and pair", "Cut at 0.5, %", "Scores, %"],
    )
    random = np.random.default_rng(inputs.variation or 0)
    for auc, prevalence, lift in [(0.98, 0.2, 1.5), (0.92, 0.2, 1.75), (0.98, 0.05, 4)]:
        name, n_found = f"AUC {auc}, prevalence {prevalence}, lift {lift}", np.zeros(2)
        if inputs.wants(name):
            for _ in range(N_SHUFFLES):
                scores = _calibrated_scores(
                    random, 2**0.5 * NormalDist().inv_cdf(auc), prevalence, lift
                )
                n_found += [
                    (0, 1) in ufim.surprising(x, max_len=2).itemsets for x in (scores > 0.5, scores)
                ]
            cut, soft = 100 * n_found / N_SHUFFLES
            table.add(name, [f"{cut:.0f}"], soft)
    yield table


SECTIONS = (
    surprising,
    contrast,
    false_findings,
    dependent_rows,
    power,
    nothing_to_find,
    exhaustive,
    plentiful,
    grouped,
    distinct,
)
