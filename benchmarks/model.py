"""What exclusive groups, existence and hierarchies cost, and what they save."""

from functools import partial

import numpy as np

import ufim
from benchmarks.inputs import baskets, generated, sized
from benchmarks.report import Table, at_least, at_most, duration
from benchmarks.timing import Side, best

mine = partial(ufim.mine, n_jobs=1)


def _scores(n_rows, n_items):
    return np.random.default_rng(0).beta(0.4, 0.8, (n_rows, n_items)).astype(np.float32)


def _softmaxes(n_rows, n_groups, n_classes):
    shares = np.random.default_rng(0).dirichlet(np.ones(n_classes), (n_rows, n_groups))
    return shares.reshape(n_rows, -1).astype(np.float32)


def _add(table, label, *runs):
    times = best(*runs)
    is_time_ratio = table.each.is_ceiling
    table.add(
        label, list(map(duration, times)), (times[0] / times[1]) ** (1 if is_time_ratio else -1)
    )


def exclusive(inputs):
    """Exclusive groups against the same table without them."""
    timed = "One thread, from the data in memory to the sorted result."

    def run(data, min_support, exclusive):
        return lambda: mine(ufim.Database(data, exclusive=exclusive), min_support)

    columns = ["Data", "Found", "Taken as independent", "Speed-up"]
    table = Table("Mining exclusive groups", timed, columns, each=at_least(1))
    for shape, min_support in (
        ((20_000, 8, 5), 0.005),
        ((50_000, 1, 100), 5e-5),
        ((500, 4, 4), 0.01),
    ):
        label, data = "{:,} rows, {} × {} classes".format(*shape), _softmaxes(*shape)
        _add(table, label, run(data, min_support, "auto"), run(data, min_support, False))
    yield table

    columns = ["Data", '`"auto"`', "`False`", "Time ratio"]
    table = Table("Looking for groups where there are none", timed, columns, each=at_most(1.05))
    sparse = generated("sparse", 50_000)
    cases = {
        "100 × 10 scores": (_scores(100, 10), 0.1),
        "20,000 × 200 scores": (_scores(20_000, 200), 0.12),
        "300 × 10,000 scores": (_scores(300, 10_000), 0.17),
    }
    for label, (data, min_support) in cases.items():
        _add(table, label, run(data, min_support, "auto"), run(data, min_support, False))
    from_csr = partial(ufim.Database.from_csr, sparse.indptr, sparse.indices, sparse.data)
    runs = (lambda way=way: mine(from_csr(exclusive=way), 0.002) for way in ("auto", False))
    _add(table, "50,000 sparse rows", *runs)
    yield table


def existence(inputs):
    """Uncertain transactions against a plain run with as many itemsets."""
    timed = "One thread, from a Database in memory. Each threshold gives about 50,000 itemsets."
    columns = ["Data", "With existence", "Plain", "Time ratio"]
    table = Table("`existence`", timed, columns, each=at_most(1.1))
    cases = {
        "dense": generated("dense", 5000),
        "sparse": generated("sparse", 50_000),
        "scores": ufim.Database(_scores(10_000, 80)),
    }
    for label, db in cases.items():
        doubted = ufim.Database(db, existence=np.random.default_rng(0).uniform(0.5, 1, len(db)))
        _add(table, label, *(sized(label, each, 50_000).mine for each in (doubted, db)))
    yield table

    table = Table("`existence` with certain items", timed, columns, each=at_most(3))
    for label, db in inputs.certain.items():
        doubted = ufim.Database(db, existence=np.random.default_rng(0).uniform(0.5, 1, len(db)))
        _add(table, label, *(sized(label, each, 50_000).mine for each in (doubted, db)))
    yield table


def _by_hand(matrix, family, min_support):
    """Each parent has `family` adjacent columns as children."""
    n_rows, n_leaves = matrix.shape
    parents = 1 - (1 - matrix.astype(float)).reshape(n_rows, -1, family).prod(axis=2)
    found = mine(ufim.Database(np.hstack([matrix, parents]), exclusive=False), min_support)
    owners = np.repeat(np.arange(len(found)), found.itemsets.lengths) * found.source.n_items
    is_leaf = found.codes < n_leaves
    its_parent = (owners + n_leaves + found.codes // family)[is_leaf]
    clashes = its_parent[np.isin(its_parent, owners + found.codes)] // found.source.n_items
    return found[np.setdiff1d(np.arange(len(found)), clashes)]


def hierarchy(inputs):
    """A hierarchy against adding the parents' columns by hand and filtering."""
    columns = ["Data", "`with_hierarchy`", "By hand", "Speed-up"]
    timed = "One thread, from the array to the sorted result."
    table = Table("Hierarchies", timed, columns, each=at_least(1))
    certain = baskets("dense", 5000)
    cases = {
        "20,000 × 120 scores": (_scores(20_000, 120) ** 4, 4, 0.04),
        "5,000 × 40 certain": (
            np.column_stack([certain.probabilities([x]) for x in certain.items]),
            4,
            0.55,
        ),
    }

    def with_hierarchy(matrix, family, min_support):
        parents = {x: matrix.shape[1] + x // family for x in range(matrix.shape[1])}
        return mine(ufim.Database(matrix).with_hierarchy(parents), min_support)

    for label, case in cases.items():
        sides = (Side(partial(way, *case), len) for way in (with_hierarchy, _by_hand))
        table.race(label, *sides)
    yield table


SECTIONS = (exclusive, existence, hierarchy)
