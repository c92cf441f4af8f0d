"""Exclusive groups, existence, counts and hierarchies on partitions, against one machine."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from agreement import assert_same, assert_same_rules, mixed_matrix, random_options
from cases import pick
from score_tables import GROUPED, NOT_GROUPED
from worlds import sampled

import ufim
from ufim.dask import Partitions

ITEMS = list("abcdefghi")
PARENTS = {"a": "P", "b": "P", "f": "Q", "g": "Q", "P": "R", "e": "R"}
FORMS = ["array", "wide", "parquet", "sorted long", "shuffled long"]


@pytest.fixture(params=["apart", "gathered"])
def either_way(request):
    if request.param == "apart":
        request.getfixturevalue("kept_apart")


def table(n_rows=80, seed=0):
    """Five plain items, of which "a" is in every row, and four classes of a softmax."""
    random = np.random.default_rng(seed)
    matrix = np.hstack([mixed_matrix(n_rows, 5, seed), random.dirichlet([2, 2, 1, 0.5], n_rows)])
    return pd.DataFrame(matrix, columns=ITEMS).assign(
        real=random.choice([0, 0.3, 0.9, 1, 1], n_rows),
        times=random.integers(0, 4, n_rows),
        site=random.choice(["north", "south", "east"], n_rows),
        wrong=random.random(n_rows) < 0.1 + 0.8 * matrix[:, 1] * matrix[:, 2],
    )


def both(form, frame, folder, **model):
    """The same table as Partitions and as a Database."""
    others = [name for name in frame.columns if name not in [*ITEMS, *model.values()]]
    if form == "array":
        model = {k: frame[v].to_numpy() if k != "exclusive" else v for k, v in model.items()}
        matrix = frame[ITEMS].to_numpy()
        chunks = da.from_array(matrix, (len(frame) // 4 + 1, 4))
        return Partitions(chunks, ITEMS, **model), ufim.Database(matrix, ITEMS, **model)
    options = {"format": "wide", "ignore": others}
    if "long" in form:
        per_row = ["id", *frame.columns.difference(ITEMS)]
        frame = frame.assign(id=np.arange(len(frame))).melt(per_row, ITEMS, "item", "p")
        frame = frame[frame.p > 0].sort_values("id", kind="stable")
        if form == "shuffled long":
            frame = frame.assign(id=frame.id.map("{}.jpg".format)).sample(frac=1, random_state=0)
        options |= {"format": "long", "transaction": "id", "item": "item", "probability": "p"}
    frame = frame.reset_index(drop=True)
    frame.to_parquet(folder / "whole.parquet")
    data = dd.concat([dd.from_pandas(frame[:0], 1), dd.from_pandas(frame, 3)])  # one is empty
    if form == "parquet":
        data.to_parquet(data := folder / "parts", write_index=False)
    options |= model
    return Partitions(data, **options), ufim.read(folder / "whole.parquet", **options)


@pytest.mark.usefixtures("kept_apart")
@pytest.mark.parametrize("seed", sampled(25, 5))
def test_any_model_and_any_options(seed, tmp_path, tune):
    random = np.random.default_rng(seed)
    if seed % 2:
        tune(ITEMS_WORTH_SCREENING=2)
    model = {"existence": "real", "counts": "times"}
    model = {option: name for option, name in model.items() if random.random() < 0.5}
    model["exclusive"] = pick(random, ["auto", "auto", False, [ITEMS[5:8]]])
    ours, theirs = both(FORMS[seed % 5], table(pick(random, [10, 80]), seed), tmp_path, **model)
    if random.random() < 0.5:
        ours, theirs = ours.with_hierarchy(PARENTS), theirs.with_hierarchy(PARENTS)
    assert (ours.exclusive, ours.hierarchy) == (theirs.exclusive, theirs.hierarchy)
    assert ours.expected_n_transactions == theirs.expected_n_transactions
    for _ in range(2):
        options = random_options(random, len(theirs) // 2, len(ITEMS))
        for name in options.keys() & {"include", "exclude"}:
            options[name] = [ITEMS[code] for code in options[name]]
        assert_same(ufim.dask.mine(ours, **options), ufim.mine(theirs, **options))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("form", ["parquet", "shuffled long"])
def test_rules_and_pickles_keep_the_model(form, tmp_path):
    ours, theirs = both(form, table(), tmp_path, existence="real", counts="times")
    ours, theirs = ours.with_hierarchy(PARENTS), theirs.with_hierarchy(PARENTS)
    found = pickle.loads(pickle.dumps(ufim.dask.mine(ours, 0.1, target="closed")))
    assert repr(found.source) == repr(ours)
    assert "1 exclusive group of 5 items, a hierarchy of 3 parents" in repr(ours)
    assert_same_rules(found, ufim.mine(theirs, 0.1, target="closed"))


def test_hierarchies_add_up_and_are_an_option_of_the_miners():
    frame = table()[ITEMS]
    expected = ufim.mine(ufim.Database(frame).with_hierarchy(PARENTS), 0.2)
    data = dd.from_pandas(frame, 3)
    assert_same(ufim.dask.mine(data, 0.2, hierarchy=PARENTS), expected)
    lower = Partitions(data, hierarchy={c: p for c, p in PARENTS.items() if p != "R"})
    assert_same(ufim.dask.mine(lower.with_hierarchy({"P": "R", "e": "R"}), 0.2), expected)
    assert "R" not in lower.items
    with pytest.raises(ValueError, match="cycle"):
        lower.with_hierarchy({"P": "Q", "Q": "P"})


@pytest.mark.parametrize("rows_per_partition", [pytest.param(1, marks=pytest.mark.sweep), 7, 50])
@pytest.mark.parametrize("kind", ["softmax", "rounded", "broken late", "too few rows", "constant"])
def test_auto_finds_what_one_machine_finds(kind, rows_per_partition):
    matrix = table(7 if kind == "too few rows" else 100)[ITEMS].to_numpy(copy=True)
    if kind == "rounded":
        matrix = matrix.round(1)
    elif kind == "broken late":
        matrix[98, 5:] = 0.9
    elif kind == "constant":
        matrix[:, 5:] = 0.25
    found = Partitions(da.from_array(matrix, (rows_per_partition, -1))).exclusive
    assert found == ufim.Database(matrix).exclusive
    assert found == (((5, 6, 7, 8),) if kind in ("softmax", "rounded") else ())


def test_a_declared_group_is_checked_as_on_one_machine():
    matrix = table(100)[ITEMS[5:]].to_numpy().round(1)  # some add up to 1.1 or 1.2
    assert Partitions(da.from_array(matrix, (3, 4)), exclusive=True).exclusive == ((0, 1, 2, 3),)
    matrix = table(100)[ITEMS[5:]].to_numpy(copy=True)
    matrix[62] = 0.3
    with pytest.raises(ValueError, match=r"^partition 3, row 2: the exclusive group .* up to 1\.2"):
        Partitions(da.from_array(matrix, (20, 4)), exclusive=True)


def test_a_group_is_checked_once_a_transaction_is_whole():
    frame = pd.DataFrame({"tid": [1, 2, 2, 3], "item": list("aabb"), "p": [0.5, 0.7, 0.7, 1]})
    with pytest.raises(ValueError, match=r"exclusive group .* up to 1\.4"):
        Partitions(dd.from_pandas(frame, 2), exclusive=[["a", "b"]])


@pytest.mark.parametrize("ids", [[1, 2, 2, 3], [2, 5, 2, 3]], ids=["seam", "shuffle"])
def test_a_transaction_has_one_existence(ids):
    frame = pd.DataFrame({"tid": ids, "item": list("aabb"), "p": 0.5, "real": [0.5, 0.5, 1, 1]})
    with pytest.raises(ValueError, match=r"transaction 2: 'real' is .* in another partition"):
        Partitions(dd.from_pandas(frame, 2), existence="real")


def test_dask_vectors():
    frame = table()
    data = dd.from_pandas(frame, 3)
    database = ufim.Database(frame[ITEMS], existence=frame.real, counts=frame.times)
    expected = ufim.mine(database, 0.1)
    assert_same(ufim.dask.mine(data[ITEMS], 0.1, existence=data.real, counts=data.times), expected)
    array = data[ITEMS].to_dask_array(lengths=True)
    vectors = {"existence": da.from_array(frame.real.to_numpy(), 11), "counts": list(frame.times)}
    found = ufim.dask.mine(array, 0.1, items=ITEMS, target="maximal", **vectors)
    expected = ufim.mine(database, 0.1, target="maximal")
    assert_same_rules(pickle.loads(pickle.dumps(found)), expected)


@pytest.mark.parametrize(
    ("is_array", "options", "message"),
    [
        (True, {"existence": "real"}, "an array has no column 'real'"),
        (True, {"counts": [1, 2]}, r"shape \(2,\), but there are 4 transactions"),
        (True, {"existence": [1, 1, 1, 7]}, "^partition 1, row 1: existence is 7"),
        (True, {"counts": [1, 0.5, 1, 1]}, "^partition 0, row 1: counts is 0.5"),
        (True, {"counts": [1, 1, 1e15, 1]}, "^partition 1"),
        (True, {"exclusive": "yes"}, 'exclusive must be "auto"'),
        (True, {"exclusive": [[0, 9]]}, "unknown item 9"),
        (True, {"transactions": [1, 2, 3, 4]}, "give transactions as a number"),
        (False, {"existence": np.ones(4)}, "the name of a column"),
        (False, {"existence": "real"}, "'real'"),
    ],
)
def test_a_model_without_meaning(is_array, options, message):
    matrix = np.full((4, 2), 0.5)
    frame = dd.from_pandas(pd.DataFrame(matrix, columns=["a", "b"]), 2)
    with pytest.raises((ValueError, TypeError), match=message):
        Partitions(da.from_array(matrix, 2) if is_array else frame, **options)


@pytest.mark.usefixtures("either_way")
def test_transactions_that_a_long_table_cannot_show():
    frame = pd.DataFrame({"tid": [1, 2, 2, 4], "item": list("aaba"), "p": [1, 1, 0.9, 1]})
    data = dd.from_pandas(frame, 2)
    weighted = {"transactions": 5, "existence": "real"}
    expected = ufim.mine(ufim.Database.from_long(frame.assign(real=0.9), **weighted), 0.1)
    assert_same(ufim.dask.mine(data.assign(real=0.9), 0.1, **weighted), expected)
    for every in (6, range(6)):
        expected = ufim.mine(
            ufim.Database.from_long(frame, transactions=every), 0.1, target="closed"
        )
        assert_same(ufim.dask.mine(data, 0.1, target="closed", transactions=every), expected)
    with pytest.raises(ValueError, match="has 3 transactions, which is more than the 2"):
        Partitions(data, transactions=2)
    with pytest.raises(ValueError, match="partition 1: the data has the transaction 4"):
        Partitions(data, transactions=[1, 2, 3])


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "form",
    [
        pytest.param("parquet", marks=pytest.mark.sweep),
        pytest.param("sorted long", marks=pytest.mark.sweep),
        "shuffled long",
    ],
)
def test_findings(form, tmp_path):
    ours, theirs = both(form, table(300), tmp_path, existence="real", counts="times")
    vector = np.asarray(theirs.metadata["wrong"])
    for ask in (
        lambda data: ufim.surprising(data, alpha=1, top_k=5, max_len=2, strata="site"),
        lambda data: ufim.contrast(data, vector, alpha=1, top_k=5, max_len=2, strata="site"),
        lambda data: ufim.contrast(data, "b", alpha=1, top_k=5, max_len=1),
    ):
        found = ask(ours)
        assert len(found) > 0
        assert_same(found, ask(theirs))


def test_what_needs_the_rows_says_so():
    found = ufim.dask.mine(da.from_array(mixed_matrix(30, 4), 10), 0.3)
    with pytest.raises(TypeError, match=r"supporters needs .* partitioned"):
        found.supporters([0])
    with pytest.raises(TypeError, match=r"tau in rules needs .* partitioned"):
        ufim.association_rules(found, tau=0.9)


@pytest.mark.parametrize("height", [25, 150])
def test_interleaved_groups_are_found_as_on_one_machine(height):
    heads = np.random.default_rng(0).dirichlet([1] * 4, (300, 10))
    matrix = heads.transpose(0, 2, 1).reshape(300, 40)
    groups = tuple(tuple(range(first, 40, 10)) for first in range(10))
    assert ufim.Database(matrix).exclusive == groups
    assert Partitions(da.from_array(matrix, (height, 40))).exclusive == groups


def test_a_group_that_few_rows_hold_is_found():
    random = np.random.default_rng(0)
    matrix = np.hstack([np.zeros((6000, 4)), random.random((6000, 2))])
    matrix[4001:4026, :4] = random.dirichlet([1] * 4, 25)
    assert Partitions(da.from_array(matrix, (2000, 6))).exclusive == ((0, 1, 2, 3),)


QUICK = ["votes of 10 trees", "top five beside tags", "rounded heads", "rare items"]


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=[pytest.mark.sweep] * (kind not in QUICK))
        for kind in GROUPED | NOT_GROUPED
    ],
)
def test_partitions_show_the_groups_that_memory_shows(kind):
    matrix = (GROUPED | NOT_GROUPED)[kind](np.random.default_rng(0))
    matrix = np.hstack(matrix) if kind in GROUPED else matrix
    for n_parts in (2, 9):
        chunks = da.from_array(matrix, (len(matrix) // n_parts + 1, -1))
        assert Partitions(chunks).exclusive == ufim.Database(matrix).exclusive


def test_a_taxonomy_that_repeats_its_names():
    frame, levels = table()[ITEMS], [("a", "a", "top"), ("b", "a", "top"), ("c", "c", "c")]
    data = dd.from_pandas(frame, 3)
    for hierarchy in (levels, {"a": "a", "b": "a"}):
        expected = ufim.mine(ufim.Database(frame).with_hierarchy(hierarchy), 0.2)
        assert ("a*",) in list(expected.itemsets)
        assert_same(ufim.dask.mine(data, 0.2, hierarchy=hierarchy), expected)


@pytest.mark.usefixtures("either_way")
def test_weights_multiply_those_that_came_before(tmp_path):
    """The findings weigh rows twice: by whether their outcome is known, and by the outcome."""
    first, second = np.random.default_rng(0).random((2, 80))
    sources = both("wide", table(), tmp_path, existence="real")
    weighted = [source._weighted(first)._weighted(second) for source in sources]
    assert_same(*(ufim.mine(source, min_count=1, measure="expected") for source in weighted))
