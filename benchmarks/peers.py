"""ufim against other packages that give the same answers."""

import json
import tempfile
from functools import partial, wraps
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import ufim
from benchmarks import answers
from benchmarks.formats import write_lines
from benchmarks.inputs import generated, labels, sized, split_rows
from benchmarks.report import Skipped, Table, at_least
from benchmarks.timing import Seconds, call, peer, python
from ufim.datasets import with_gaussian

THRESHOLDS = "Each threshold is the highest that gives {:,}, {:,} or {:,} {} itemsets."
PYFIM_TARGETS = {"frequent": "s", "closed": "c", "maximal": "m"}

# Both read the file on the clock, since PUFGrowth cannot do otherwise, and import off it.
FRESH_PROCESS = """
import json, sys, time
{imports}
path, min_count = sys.argv[1], int(sys.argv[2])
start = time.perf_counter()
{mine}
seconds = time.perf_counter() - start
print(json.dumps([seconds, {itemsets}]))
"""
PUF_GROWTH = FRESH_PROCESS.format(
    imports="from PAMI.uncertainFrequentPattern.basic.PUFGrowth import PUFGrowth",
    mine="miner = PUFGrowth(path, min_count); miner.mine()",
    itemsets="[list(map(int, key.split())) for key in miner.getPatterns()]",
)
READ_AND_MINE = FRESH_PROCESS.format(
    imports="import ufim",
    mine="found = ufim.mine(ufim.read(path), min_count=min_count, measure='expected', n_jobs=1)",
    itemsets="[row.items for row in found]",
)


def needs(*modules):
    """Skip a section, with the reason, where a peer is not installed."""

    def decorate(section):
        @wraps(section)
        def guarded(inputs):
            if missing := [name for name in modules if find_spec(name) is None]:
                return [Skipped(section.__name__, f"{missing[0]} is not installed")]
            return section(inputs)

        return guarded

    return decorate


def _thresholds(inputs, sizes, **options):
    for name, db in inputs.certain.items():
        for min_count in dict.fromkeys(sized(name, db, n, **options).min_count for n in sizes):
            yield f"{name}, minsup {min_count:,}", db, min_count


def _closed_sides(db, min_count):
    import fim

    lists = split_rows(db, labels(db).tolist())

    # pyfim leaves out the closed set that is in every transaction.
    def ours(found):
        return answers.of_result(found[found.probabilistic_support < len(db)])

    def theirs(found):
        kept = [row for row in found if row[1] < len(db)]
        return answers.of_sets([row[0] for row in kept], [row[1] for row in kept])

    yield call(ufim.pfcim, lists, min_count=min_count, n_jobs=1, answer=ours)
    for miner in (fim.eclat, fim.fpgrowth):
        yield peer(miner, lists, target="c", supp=-min_count, answer=theirs)


@needs("fim")
def pyfim(inputs):
    """Closed sets of certain data against pyfim."""
    sizes = 1000, 10_000, 100_000
    table = Table(
        "`pfcim` on certain data against pyfim",
        "One thread, from the same Python lists. pyfim returns a list of tuples, and ufim its flat "
        f"arrays. The speed-up is over the faster peer. {THRESHOLDS.format(*sizes, 'closed')}",
        ["Data", "ufim", "eclat", "fpgrowth", "Speed-up"],
        mean=at_least(1),
    )
    for label, db, min_count in _thresholds(inputs, sizes, target="closed"):
        table.race(label, *_closed_sides(db, min_count))
    yield table


def _counting_cases(inputs):
    """Lists, with thresholds low enough that the search takes the time."""
    if (module := inputs.shared_module("certain")) is not None and not inputs.variation:
        for name, min_count in module.MIN_COUNTS.items():
            yield name, module.load(name), min_count
        return
    for label, db, min_count in _thresholds(inputs, [300_000], target="closed"):
        yield label, split_rows(db, labels(db).tolist()), min_count


def _counting_table(title):
    return Table(
        title,
        'One thread, from the same Python lists. With `report="#"` pyfim builds no itemsets.',
        ["Data", "ufim", "eclat", "fpgrowth", "Speed-up"],
        each=at_least(1),
        mean=at_least(2),
    )


def _race_to_count(table, label, lists, min_count, target):
    import fim

    def agree(ours, theirs):
        return 0 <= ours - theirs <= 1  # pyfim leaves out a set that is in every transaction

    ours = call(ufim.count, lists, min_count=min_count, target=target, n_jobs=1, answer=int)
    options = {"target": PYFIM_TARGETS[target], "supp": -min_count, "report": "#"}
    theirs = (
        peer(miner, lists, **options, answer=lambda spectrum: sum(spectrum.values()))
        for miner in (fim.eclat, fim.fpgrowth)
    )
    table.race(label, ours, *theirs, agree=agree)


@needs("fim")
def counting(inputs):
    """Counting the itemsets of certain data against pyfim."""
    cases = list(_counting_cases(inputs))
    for target in PYFIM_TARGETS:
        table = _counting_table(f"`count` of {target} sets in certain data against pyfim")
        for label, lists, min_count in cases:
            _race_to_count(table, label, lists, min_count, target)
        yield table


@needs("fim")
def deep_counting(inputs):
    """Counting at the lowest thresholds against pyfim."""
    table = _counting_table("`count` at the lowest thresholds against pyfim")
    if (module := inputs.shared_module("certain")) is None:
        return [Skipped("deep_counting", "the public data is missing")]
    for name, min_count, target in module.DEEP:
        if inputs.wants(label := f"{name}, {target}, minsup {min_count:,}"):
            _race_to_count(table, label, module.load(name), min_count, target)
    return [table]


def _one_hot(db, min_count):
    """A frame of the frequent items only, as no miner needs the others."""
    import pandas as pd
    from scipy.sparse import csr_array

    frequent = np.flatnonzero(np.bincount(db.indices) >= min_count)
    matrix = csr_array((db.data > 0, db.indices, db.indptr))[:, frequent]
    return pd.DataFrame(matrix.toarray(), columns=[db.items[code] for code in frequent])


@needs("mlxtend")
def mlxtend(inputs):
    """Frequent sets of certain data against mlxtend."""
    from mlxtend.frequent_patterns import fpgrowth

    sizes = 300, 3000, 30_000
    table = Table(
        "`pfim` on certain data against mlxtend",
        "One thread, from the same pandas frame of bools, which has a column for each frequent "
        "item. mlxtend returns a frame, and ufim its flat arrays. "
        + THRESHOLDS.format(*sizes, "frequent"),
        ["Data", "ufim", "fpgrowth", "Speed-up"],
        mean=at_least(20),
    )
    for label, db, min_count in _thresholds(inputs, sizes):
        frame, n = _one_hot(db, min_count), len(db)

        def theirs(found, n=n):
            return answers.of_sets(found.itemsets, (found.support * n).round())

        table.race(
            label,
            call(ufim.pfim, frame, min_count=min_count, n_jobs=1, answer=answers.of_result),
            peer(fpgrowth, frame, (min_count - 0.5) / n, use_colnames=True, answer=theirs),
        )
    yield table


def _rule_hashes(frame):
    rules = zip(frame.antecedents, frame.consequents, strict=True)
    return answers.of_sets([[*first, *(~item for item in then)] for first, then in rules])


@needs("mlxtend")
def rules(inputs):
    """Association rules against mlxtend."""
    from mlxtend.frequent_patterns import association_rules

    confidence = 0.8123  # round values tie, and mlxtend breaks ties by rounding error
    table = Table(
        "Association rules against mlxtend",
        f"One thread, from the mined itemsets, at a confidence of {confidence}. mlxtend returns a "
        "frame with every measure, and ufim a `Rules`.",
        ["Itemsets", "ufim", "mlxtend", "Speed-up"],
        each=at_least(20),
    )
    for shape, n_itemsets in (("dense", 1000), ("dense", 100_000), ("sparse", 100_000)):
        db = generated(shape, 30_000, inputs.variation or 0)
        found = sized(shape, db, n_itemsets).mine()
        table.race(
            f"{len(found):,}, {shape}",
            call(
                lambda found=found: ufim.association_rules(found[:], confidence),
                answer=lambda found: _rule_hashes(found.to_pandas()),
            ),
            peer(
                association_rules, found.to_pandas(), min_threshold=confidence, answer=_rule_hashes
            ),
        )
    yield table


def _in_fresh_process(script, *arguments):
    printed, itemsets = json.loads(python("-c", script, *arguments).splitlines()[-1])
    seconds = Seconds(printed)
    seconds.itemsets = itemsets
    return seconds


@needs("PAMI")
def pami(inputs):
    """Expected support against PAMI's PUFGrowth."""
    table = Table(
        "Expected support against PAMI",
        "One thread, in a fresh process each time, from the same file and without the imports. The "
        "first 1,000 rows with Gaussian probabilities, at the threshold that gives 100 itemsets.",
        ["Data", "ufim", "PUFGrowth", "Speed-up"],
        each=at_least(2),
    )
    fresh = partial(peer, _in_fresh_process, answer=lambda run: answers.of_sets(run.itemsets))
    with tempfile.TemporaryDirectory() as folder:
        for name, certain in inputs.certain.items():
            db, path = with_gaussian(certain[:1000]), Path(folder, name)
            write_lines(db, path, "pami", exact=True)
            min_count = int(sized(name, db, 100, measure="expected").min_count)
            table.race(name, *(fresh(s, path, min_count) for s in (READ_AND_MINE, PUF_GROWTH)))
    yield table


@needs("fast_poibin", "scipy")
def distributions(inputs):
    """One support's distribution against fast-poibin and SciPy."""
    from fast_poibin import PoiBin
    from scipy.stats import poisson_binom

    p = np.random.default_rng(inputs.variation or 0).random(1_000_000)
    timed = "One thread, from a vector of uniform probabilities."
    same, close = {"answer": np.asarray}, partial(np.allclose, rtol=0, atol=1e-9)
    PoiBin(p[:10_000])  # compiles its kernels

    def support(p):
        return np.searchsorted(PoiBin(p).cdf, 0.1, "right")

    columns = ["n", "ufim", "fast-poibin", "Speed-up"]
    table = Table("`probabilistic_support` against fast-poibin", timed, columns)
    for n, bound in ((100, 2), (10_000, 2), (1_000_000, 50)):
        table.each = at_least(bound)
        ours = call(ufim.probabilistic_support, p[:n], 0.9, **same)
        table.race(f"{n:,}", ours, peer(support, p[:n], **same))
    yield table

    table = Table("`support_distribution` against fast-poibin", timed, columns, each=at_least(2))
    for n in (100, 10_000, 1_000_000):
        theirs = peer(lambda n=n: PoiBin(p[:n]).pmf, **same)
        table.race(f"{n:,}", call(ufim.support_distribution, p[:n], **same), theirs, agree=close)
    yield table

    columns = ["n", "ufim", "`poisson_binom.sf`", "Speed-up"]
    table = Table("`frequentness` against SciPy", timed, columns, each=at_least(2))
    for n in (10, 100, 1000):
        ours = call(ufim.frequentness, p[:n], n // 2, **same)
        table.race(f"{n:,}", ours, peer(poisson_binom.sf, n // 2 - 1, p[:n], **same), agree=close)
    yield table


SECTIONS = (pyfim, counting, deep_counting, mlxtend, rules, pami, distributions)
