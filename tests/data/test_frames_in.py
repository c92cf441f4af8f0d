import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from contents import contents

from ufim import Database

WIDE = {"b": [0.5, 0.0, 1.0], "a": [0.25, 0.0, 0.75]}
ROWS = [{"b": 0.5, "a": 0.25}, {}, {"b": 1, "a": 0.75}]
LONG = {"tid": ["x", "y", "x"], "item": ["b", "b", "a"], "prob": [0.5, 1.0, 0.25]}
LONG_ROWS = [{"b": 0.5, "a": 0.25}, {"b": 1}]


def in_chunks(columns):
    """An Arrow table whose chunks are empty, or start in the middle of their buffers."""
    table = pa.table(columns)
    return pa.concat_tables([table[:1], table[:0], table[1:]])


@pytest.fixture(
    params=[
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).astype("category"),
        pl.DataFrame,
        lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
        lambda columns: pa.table(pl.DataFrame(columns)),
        in_chunks,
        pa.record_batch,
    ],
    ids=[
        "pandas",
        "objects",
        "nullable",
        "backed",
        "category",
        "polars",
        "categorical",
        "views",
        "chunks",
        "batch",
    ],
)
def frame(request):
    return request.param


def test_wide(frame):
    db = Database(frame(WIDE))
    assert (db.items, contents(db)) == (("b", "a"), ROWS)


def test_wide_with_bools_and_integers(frame):
    db = Database(frame({"a": [True, False, None], "b": [0, None, 1]}), missing="absent")
    assert contents(db) == [{"a": 1}, {}, {"b": 1}]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("photo", ["x", "y", "z"]),
        ("patient", [7, 8, 12]),
        ("user_id", [9, 2, 9]),
        ("ID", [0, 1, 1]),
    ],
)
def test_an_id_column_is_kept(frame, name, ids):
    for columns in ({name: ids, **WIDE}, {**WIDE, name: ids}):
        db = pickle.loads(pickle.dumps(Database(frame(columns))))
        assert (contents(db), db.transaction_ids.tolist()) == (ROWS, ids)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0.5, None, 1.0], "row 1, item 'c': the probability is missing"),
        ([1, 0, 2], "row 2, item 'c': 2.0 is not a probability"),
        (["50%", "20%", "10%"], "row 0, item 'c': '50%' is not a number"),
        (["0.5", "0.1", "high"], "row 2, item 'c': 'high' is not a number"),
        (["red", "red", "blue"], "column 'c' holds text"),
    ],
)
def test_a_bad_column_is_not_taken_for_ids(frame, values, message):
    with pytest.raises(ValueError, match=message):
        Database(frame({"c": values, **WIDE}))


def test_from_wide_leaves_text_out(frame):
    assert contents(Database(frame({"id": [1, 2, 3], "label": ["a", "b", "a"], **WIDE}))) == ROWS
    table = frame({"id": [1, 2, 3], "colour": ["a", "b", "a"], **WIDE})
    with pytest.raises(ValueError, match=r'ignore=\["colour"\]'):
        Database(table)
    assert contents(Database.from_wide(table)) == ROWS


def test_long(frame):
    renamed = dict(zip("uvw", LONG.values(), strict=True))
    for db in (
        Database(frame(LONG)),
        Database.from_long(frame({"Score": LONG["prob"], "Label": LONG["item"], "u": LONG["tid"]})),
        Database.from_long(frame(renamed), transaction="u", item="v", probability="w"),
    ):
        db = pickle.loads(pickle.dumps(db))
        assert (db.items, contents(db)) == (("a", "b"), LONG_ROWS)
        assert db.transaction_ids.tolist() == ["x", "y"]


def test_long_without_probabilities(frame):
    columns = {"order_id": [5, 5, 5, 2], "product": [2**40, 3, 3, 3]}
    expected = [{2**40: 1, 3: 1}, {3: 1}]
    assert contents(Database(frame(columns))) == expected
    weighted = frame({**columns, "weight": [0.5] * 4})
    with pytest.raises(ValueError, match="whether 'weight' holds the probabilities"):
        Database.from_long(weighted, "order_id", "product")
    assert contents(Database.from_long(weighted, probability="none")) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prob": [0.5, 1.0, 25.0]}, "row 2, item 'a': 25.0 is not a probability"),
        ({"item": ["b", "b", "b"]}, "row 2, item 'b': it occurs twice"),
        ({"item": ["b", None, "a"]}, "row 1: an item is missing"),
        ({"item": [4, None, 5]}, "row 1: an item is missing"),
        ({"tid": ["x", None, "x"]}, "row 1: the transaction column 'tid' is empty"),
        ({"tid": [1, 2, None]}, "row 2: the transaction column 'tid' is empty"),
        ({"probability": [0.1] * 3}, "whether 'prob', 'probability'"),
    ],
)
def test_a_long_tables_fault_names_its_row(frame, change, message):
    with pytest.raises(ValueError, match=message):
        Database(frame({**LONG, **change}))


def test_a_transaction_with_only_a_missing_item_still_counts(frame):
    db = Database(frame({**LONG, "item": [4, None, 5]}), missing="absent")
    assert (db.items, contents(db)) == ((4, 5), [{4: 0.5, 5: 0.25}, {}])


def test_frames_without_rows(frame):
    wide = Database(frame({"photo": ["x", "y", "z"], **WIDE})[:0])
    assert contents(wide) == []
    assert "photo" not in wide.items
    assert contents(Database.from_long(frame(LONG)[:0])) == []


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_random_long_table_equals_a_loop_over_it(frame, is_sorted):
    random = np.random.default_rng(0)
    owners = random.integers(0, 300, 2000)
    columns = {
        "tid": [f"transaction {n}" for n in (sorted(owners) if is_sorted else owners)],
        "item": random.integers(0, 20, 2000).tolist(),
        "prob": random.random(2000).tolist(),
    }
    expected = {}
    for tid, item, p in zip(*columns.values(), strict=True):
        row = expected.setdefault(tid, {})
        row[item] = max(p, row.get(item, 0))
    db = Database(frame(columns), duplicates="max")
    assert (db.transaction_ids.tolist(), contents(db)) == (list(expected), list(expected.values()))


def test_pandas_labels_and_index_are_kept():
    table = pd.DataFrame([[0.5, 1, 0.25, 0.1]], columns=[7, "7", "NA", ("a", "b")], index=["first"])
    db = Database(table)
    assert (db.items, db.transaction_ids.tolist()) == ((7, "7", "NA", ("a", "b")), ["first"])
    mixed = pd.DataFrame({**LONG, "item": [7, "7", "007"]}).set_index("tid")
    assert contents(Database(mixed)) == [{7: 0.5, "007": 0.25}, {"7": 1}]
    with pytest.raises(ValueError, match="two items are named 'a'"):
        Database(pd.DataFrame([[0.5, 0.5]], columns=["a", "a"]))


@pytest.mark.parametrize("fill", [0.0, np.nan, 1.0])
@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_sparse_pandas_columns(fill, names):
    table = pd.DataFrame(WIDE).astype(dict.fromkeys(names, pd.SparseDtype(float, fill)))
    assert contents(Database(table)) == ROWS


def test_dummies_and_columns_of_lists():
    expected = [{"a": 1}, {"b": 1}]
    assert contents(Database(pd.get_dummies(["a", "b"], sparse=True))) == expected
    for column in (pd.Series, pl.Series, pa.array):
        assert contents(Database(column([["a"], ["b"]]))) == expected
    assert Database(pd.Series([["a"]], index=["t"])).transaction_ids.tolist() == ["t"]


def test_decimals_are_rounded_correctly():
    values = [Decimal(n) / 1000 for n in range(1, 1001)]
    assert Database(pa.table({"a": values})).data.tolist() == list(map(float, values))


def test_items_order_labels_and_only_name_numbered_columns(frame):
    for columns, expected in ((LONG, LONG_ROWS), (WIDE, ROWS)):
        for items in (("a", "b"), ("b", "a"), ("c", "b", "a")):
            db = Database(frame(columns), items)
            assert (db.items, contents(db)) == (items, expected)
    assert contents(Database(pd.DataFrame([[0.5, 1]]), ["x", "y"])) == [{"x": 0.5, "y": 1}]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_lists_beside_ids(make):
    db = Database(make({"id": [4, 2], "items": [["a", "b"], []]}))
    assert (contents(db), db.transaction_ids.tolist()) == ([{"a": 1, "b": 1}, {}], [4, 2])


def test_pandas_null_is_missing_in_lists_too():
    data = [["a", pd.NA], {"a": pd.NA}, [("b", pd.NA)]]
    assert contents(Database(data, missing="absent")) == [{"a": 1}, {}, {}]


def test_unused_dictionary_entries_are_neither_items_nor_transactions():
    def encoded(indices, dictionary):
        return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), dictionary)

    table = pa.table(
        {
            "tid": encoded([2, 2, 0], ["t0", "unused", "t2"]),
            "item": encoded([1, 2, 1], ["unused", "b", "a"]),
            "p": [0.5, 0.25, 1.0],
        }
    )
    db = Database(table)
    assert (db.items, db.transaction_ids.tolist()) == (("a", "b"), ["t2", "t0"])
    assert contents(db) == [{"b": 0.5, "a": 0.25}, {"b": 1.0}]


def test_a_column_that_is_longer_than_one_native_call():
    items = np.arange(600_000) % 7
    db = Database(pa.table({"tid": np.arange(600_000) // 3, "item": items}))
    assert (len(db), db.items) == (200_000, tuple(range(7)))
    assert np.array_equal(db.indices, items)


@pytest.mark.parametrize(
    "make",
    [
        pl.LazyFrame,
        lambda columns: pa.dataset.dataset(pa.table(columns)),
        lambda columns: pa.dataset.dataset(pa.table(columns)).scanner(),
    ],
)
def test_lazy_frames_and_datasets(make):
    assert contents(Database(make(WIDE))) == ROWS
    assert contents(Database.from_long(make(LONG))) == LONG_ROWS


def test_an_xarray_must_have_two_dimensions():
    xarray = pytest.importorskip("xarray")
    for shape in [(3,), (3, 2, 2)]:
        with pytest.raises(ValueError, match="must be 2-D"):
            Database(xarray.DataArray(np.full(shape, 0.5)))
    array = xarray.DataArray(np.transpose(list(WIDE.values())), {"at": [7, 8, 9], "x": list(WIDE)})
    for db in (Database(array), Database(array.T, transpose=True)):
        assert (contents(db), db.transaction_ids.tolist()) == (ROWS, [7, 8, 9])
    binned = Database.from_measurements(array, bins=[0.5], sd=0)
    assert binned.items == ("b<0.5", "b>=0.5", "a<0.5", "a>=0.5")


@pytest.mark.parametrize("dtype", ["str", "string", "category", object])
def test_baskets_from_groupby_unique(dtype):
    baskets = pd.DataFrame(LONG).astype({"item": dtype}).groupby("tid")["item"].unique()
    for data in (baskets, baskets.to_frame(), baskets.reset_index()):
        db = Database(data)
        assert contents(db) == [{"a": 1, "b": 1}, {"b": 1}]
        assert db.transaction_ids.tolist() == ["x", "y"]


TEXT = pa.string_view()
BASKETS = [["a"], ["b", "c"], []]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (BASKETS, pa.list_(TEXT)),
        (BASKETS, pa.list_view(pa.string())),
        (BASKETS, pa.large_list_view(TEXT)),
        ([["a"], ["b"], ["c"]], pa.list_(TEXT, 1)),
        ([{"k": ["a"]}, {"k": []}, None], pa.struct({"k": pa.list_(TEXT)})),
        ([[("a", 1)], [], []], pa.map_(TEXT, pa.int8())),
        ([b"a", b"b", None], pa.binary_view()),
        (["a", "a", "b"], pa.run_end_encoded(pa.int32(), pa.string())),
    ],
    ids=str,
)
def test_arrows_newer_types(cells, kind):
    column = pa.array(cells, kind)
    db = Database(pa.table({**WIDE, "other": column}), ignore="other")
    assert (contents(db), db.metadata["other"].to_pylist()) == (ROWS, cells)
    if cells is BASKETS:
        assert contents(Database(pa.table({"items": column}))) == [{"a": 1}, {"b": 1, "c": 1}, {}]


def test_a_packed_structured_array_in_the_other_byte_order():
    rows = list(zip([7, 8, 9], *WIDE.values(), strict=True))
    db = Database(np.array(rows, [("n", ">i2"), ("b", ">f8"), ("a", "<f8")]), ignore="n")
    assert (contents(db), db.metadata["n"].to_pylist()) == (ROWS, [7, 8, 9])


def test_bools_in_bytes():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0, -1], pa.int8()))
    assert contents(Database(pa.table({"a": flags, "b": flags[::-1]})))[:2] == [
        {"a": 1, "b": 1},
        {},
    ]


def test_integers_of_128_bits():
    ids = pl.Series([2**100, 5, 2**100], dtype=pl.Int128)
    assert contents(Database(pl.DataFrame({**WIDE, "n": ids}), ignore="n")) == ROWS
    db = Database(pl.DataFrame({**LONG, "tid": ids}))
    assert (contents(db), db.transaction_ids.tolist()) == (LONG_ROWS, [2**100, 5])


def test_offsets_that_point_outside_a_column_are_refused():
    buffers = [None, pa.py_buffer(np.array([0, 1 << 30, 2], np.int32)), pa.py_buffer(b"01")]
    texts = pa.Array.from_buffers(pa.string(), 2, buffers)
    with pytest.raises(ValueError, match="damaged"):
        Database.from_wide(pa.table({"a": [0.5, 1], "b": texts}), item=["a", "b"])


def test_a_scalers_rounding_is_allowed_for(frame):
    scaled = {"b": [0.5, -1e-17, 1.0000000000000002], "a": WIDE["a"]}
    assert contents(Database(frame(scaled))) == ROWS
    assert contents(Database(frame({**LONG, "prob": [0.5, 1.0000001, 0.25]}))) == LONG_ROWS


@pytest.mark.parametrize("seed", range(4))
def test_integer_ids_that_mostly_ascend(seed):
    random = np.random.default_rng(seed)
    ids = np.cumsum(random.choice([0, 1, 3, -4], 400, p=[0.4, 0.3, 0.25, 0.05])) - 50
    table = pa.table({"tid": ids, "item": np.arange(400)})
    db = Database(pa.Table.from_batches(table.to_batches(7)))
    order = list(dict.fromkeys(ids.tolist()))
    assert db.transaction_ids.tolist() == order
    assert [list(row) for row in contents(db)] == [np.flatnonzero(ids == x).tolist() for x in order]
