"""The searches against the yardstick, a one-thread C++ prototype, and against each other."""

import json
from functools import partial

import numpy as np

import ufim
from benchmarks import answers
from benchmarks.inputs import Workload, generated, labels, sized
from benchmarks.report import Skipped, Table, at_least, at_most, duration
from benchmarks.timing import Seconds, best, peer

ONE_THREAD = "One thread, from a Database in memory to the sorted result."
YARDSTICK = (
    f"{ONE_THREAD} The yardstick times itself, to the millisecond, from its arrays in memory, and "
    "only counts its itemsets."
)
NO_YARDSTICK = "there is no ../shared/yardstick.py"
MOST_CELLS = 1e9  # of the recurrence's tables, for one workload
itemsets_alone = partial(answers.of_result, with_supports=False)


def _yardstick(module, workload, mode):
    module.program()  # compiled here, outside the time limit
    db = workload.db
    csr = module.workloads.Csr(db.indptr, labels(db), db.data)
    arguments = csr, workload.min_count, workload.tau, mode

    def answer(_):
        found = module.itemsets(*arguments)
        is_exact = mode in ("sketch", "paper")
        return answers.of_sets(found, [row[0] for row in found.values()] if is_exact else 0)

    return peer(lambda: Seconds(max(module.seconds(*arguments), 0.0005)), answer=answer)


def _against_yardstick(inputs, title, mode, workloads, targets, note="", agree=None, **options):
    module = inputs.shared_module("yardstick")
    if module is None:
        return Skipped(title, NO_YARDSTICK)
    columns = ["Workload", "ufim", f"Yardstick, {mode}", "Speed-up"]
    table = Table(title, f"{YARDSTICK} {note}".strip(), columns, **targets)
    for workload in workloads:
        sides = workload.side(**options), _yardstick(module, workload, mode)
        table.race(workload.name, *sides, agree=agree or bytes.__eq__)
    return table


def exact(inputs):
    """pfim against the yardstick."""
    targets = {"each": at_least(1), "mean": at_least(6)}
    yield _against_yardstick(inputs, "`pfim`", "sketch", inputs.workloads, targets)


def approximate(inputs):
    """pfim against apriori_approx, and that against the yardstick."""
    table = Table(
        "`pfim` against `apriori_approx`",
        f"{ONE_THREAD} The answers differ by design.",
        ["Workload", "Exact", "Normal", "Time ratio"],
        mean=at_most(1.5),
    )
    for workload in inputs.workloads:
        times = best(workload.mine, partial(workload.mine, ufim.apriori_approx))
        table.add(workload.name, list(map(duration, times)), times[0] / times[1])
    yield table
    yield _against_yardstick(
        inputs,
        "`apriori_approx`",
        "normal",
        inputs.workloads,
        {"each": at_least(1), "mean": at_least(1)},
        "It does not check every subset, so it may report up to 1% more itemsets.",
        answers.is_within,
        answer=itemsets_alone,
        miner=ufim.apriori_approx,
    )


def expected(inputs):
    """Expected support against the yardstick."""
    title, targets = '`measure="expected"`', {"mean": at_least(2)}
    yield _against_yardstick(
        inputs, title, "expected", inputs.workloads, targets, measure="expected"
    )


def _affordable(workload):
    """The workload, or as much of it as the papers' recurrence does in a few seconds."""

    def cells_by_support(workload):
        found = workload.mine(n_jobs=-1)
        supports = np.sort(found.probabilistic_support)[::-1]
        return supports, np.cumsum(supports.astype(float) ** 2)

    if cells_by_support(workload)[1][-1] <= MOST_CELLS:
        return workload
    db = workload.db[:3000]
    scaled = max(workload.min_count * len(db) // len(workload.db), 2)
    supports, cells = cells_by_support(workload._replace(db=db, min_count=scaled))
    min_count = int(supports[cells <= MOST_CELLS][-1])
    name = f"{workload.name} ({len(db):,} rows, minsup {min_count})"
    return Workload(name, db, min_count, workload.tau)


def recurrence(inputs):
    """The papers' recurrence against the yardstick's."""
    yield _against_yardstick(
        inputs,
        '`method="dp"`',
        "paper",
        map(_affordable, inputs.workloads),
        {"mean": at_least(4)},
        "A workload that would take it minutes is cut to the rows and the threshold shown.",
        method="dp",
    )


def level_wise(inputs):
    """The level-wise search against the depth-first search."""
    columns = ["Workload", "Level-wise", "Depth-first", "Time ratio"]
    table = Table('`algorithm="apriori"`', ONE_THREAD, columns, each=at_most(5), mean=at_most(5))
    for workload in inputs.workloads:
        sides = (workload.side(algorithm=name) for name in ("apriori", "depth-first"))
        table.race(workload.name, *sides)
    yield table


def _one_heavy_item():
    """Of 218 frequent items, the first of a clique of 18 is in half of the itemsets.

    No item can be in more, since subsets are frequent too, unless `include` asks for it.
    """
    random = np.random.default_rng(0)
    matrix = np.zeros((12_000, 218))
    matrix[:6000, :18] = random.uniform(0.9, 1, (6000, 18))
    matrix[:6000, 0] *= 0.95
    matrix[6000:, 18:] = random.uniform(0, 1, (6000, 200))
    return Workload("one item in half of the itemsets", ufim.Database(matrix), 2000)


def threads(inputs):
    """Two threads against one."""
    columns = ["Workload", "Two threads", "One thread", "Speed-up"]
    timed = "Wall time, from a Database in memory to the sorted result."
    table = Table("Two threads", timed, columns, mean=at_least(1.7))
    for workload in inputs.workloads:
        table.race(workload.name, workload.side(n_jobs=2), workload.side())
    yield table

    table = Table("Two threads, one heavy item", timed, columns, each=at_least(1.7))
    dense = sized("every itemset includes one item", generated("dense", 10_000), 400_000)
    commonest = dense.db.items[np.bincount(dense.db.indices).argmax()]
    for workload, options in ((_one_heavy_item(), {}), (dense, {"include": [commonest]})):
        table.race(workload.name, workload.side(n_jobs=2, **options), workload.side(**options))
    yield table


def closed(inputs):
    """Closed and maximal sets of certain and partly certain data."""
    table = Table(
        "60 certain items in all of 1,000 rows",
        "One thread, from an array. There are 2⁶⁰ − 1 frequent itemsets.",
        ["Itemsets", "Milliseconds"],
        each=at_most(100),
    )
    for target in ("closed", "maximal"):
        run = partial(ufim.mine, np.ones((1000, 60)), 0.5, target=target, n_jobs=1)
        if answers.of_result(run()) != answers.of_sets([range(60)], 1000):
            table.disagreements.append(target)
        table.add(target, [], 1000 * best(run)[0])
    yield table

    title, module = "`pfcim` on partly certain data", inputs.shared_module("yardstick")
    if module is None:
        yield Skipped(title, NO_YARDSTICK)
        return
    columns = ["Workload", "ufim, closed", "Yardstick, frequent", "Speed-up"]
    table = Table(title, YARDSTICK, columns, each=at_least(10))
    workload = inputs.standard("mushroom-mixed")
    known = json.loads((inputs.shared / "expected" / "workloads.json").read_text())

    def digest(found):
        return module.workloads.digest((row.items, row.probabilistic_support) for row in found)

    theirs = _yardstick(module, workload, "sketch")
    theirs = theirs._replace(answer=lambda _: known[workload.name]["closed"]["digest"])
    table.race(workload.name, workload.side(digest, miner=ufim.pfcim), theirs)
    yield table


def targets(inputs):
    """Closed and maximal sets against frequent sets."""
    for target, bound in (("closed", 1.2), ("maximal", 1)):
        columns = ["Workload", target.capitalize(), "Frequent", "Time ratio"]
        table = Table(f"Time for {target} sets", ONE_THREAD, columns, mean=at_most(bound))
        for workload in inputs.workloads:
            times = best(partial(workload.mine, target=target), workload.mine)
            table.add(workload.name, list(map(duration, times)), times[0] / times[1])
        yield table


def _top_k_sides(workload, k, target):
    top = partial(workload.mine, min_count=None, top_k=k, target=target)
    given = workload._replace(min_count=top().parameters["min_count"])

    def strongest(found):
        return answers.of_result(found[np.argsort(-found.probabilistic_support, kind="stable")[:k]])

    ours = workload.side(strongest, min_count=None, top_k=k, target=target)
    return ours, given.side(strongest, target=target)


def top_k(inputs):
    """Top-k against a run that is given its final threshold."""
    columns = ["Workload", "Top-k", "Given the threshold", "Time ratio"]
    for target, most in (("frequent", 3), ("closed", 2.5)):
        table = Table(f"Top-k, {target}", ONE_THREAD, columns, each=at_most(most))
        for workload in inputs.workloads:
            for k in (100, 10_000):
                table.race(f"{workload.name}, k = {k:,}", *_top_k_sides(workload, k, target))
        yield table


SECTIONS = (exact, approximate, expected, recurrence, level_wise, threads, closed, targets, top_k)
