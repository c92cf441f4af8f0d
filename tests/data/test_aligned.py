"""Values for each transaction meet the right rows, whichever option and library brings them."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ufim
from ufim import Database

INDEXES = {
    "text": pd.Index(["x", "y", "z"]),
    "integers": pd.Index([7, 3, 5]),
    "default": pd.RangeIndex(3),
    "mixed": pd.Index([1, "y", 2.5]),
    "categories": pd.CategoricalIndex(["x", "y", "z"]),
    "times": pd.date_range("2020-01-01", periods=3),
    "zoned times": pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"),
    "periods": pd.period_range("2020-01", periods=3, freq="M"),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "named levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["u", "v"]),
}


def frame_with(index):
    return pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": 0.5}, index=index)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_series_is_matched_by_id(index, order):
    existence = pd.Series([0.25, 0.5, 1], index).iloc[order]
    counts = pd.Series([1, 0, 2], index).iloc[order]
    db = Database(frame_with(index), existence=existence, counts=counts)
    assert db.probabilities(["a"]).tolist() == [0.025, 0.3, 0.3]


@pytest.mark.parametrize(("ids", "index"), [("xyz", "zyw"), ("xxy", "yxx"), ("xxy", "yxz")])
def test_an_index_that_puts_ids_in_other_rows_but_cannot_be_matched(ids, index):
    with pytest.raises(ValueError, match=r"row 0: existence has the label .* one to one"):
        Database(frame_with(list(ids)), existence=pd.Series([0.25, 0.5, 1], list(index)))


@pytest.mark.parametrize(
    ("ids", "index"), [("xyz", "uvw"), ("xxy", "xxy"), ("xyz", [0, 1, 2]), ([1, 2, 3], [0, 1, 2])]
)
def test_any_other_index_is_taken_by_position(ids, index):
    db = Database(frame_with(list(ids)), existence=pd.Series([0.25, 0.5, 1], list(index)))
    assert db.existence.tolist() == [0.25, 0.5, 1]


def test_a_default_index_beside_shuffled_numbers_is_ambiguous():
    frame, existence = frame_with([2, 0, 1]), pd.Series([0.25, 0.5, 1])
    with pytest.raises(ValueError, match=r"existence has a default index.*to_numpy"):
        Database(frame, existence=existence)
    assert Database(frame, existence=existence.rename_axis("id")).existence[0] == 1
    assert Database(frame, existence=existence.to_numpy()).existence[0] == 0.25


def test_masked_cells_are_refused():
    with pytest.raises(ValueError, match="row 1: counts is missing"):
        Database([["a"], ["b"]], counts=np.ma.array([1, 2], mask=[0, 1]))
    assert len(Database([["a"], ["b"]], counts=np.ma.array([1, 2], mask=[0, 0]))) == 3


def sorted_frame():
    """Its ids are 0 to 3, and sorting has left the same numbers in its index, in another order."""
    frame = pd.DataFrame({"id": [2, 0, 3, 1], "a": 0.5, "real": [0.2, 0.0, 0.3, 0.1]})
    return frame.sort_values("id")


def read(frame):
    return Database(frame, format="wide", transaction="id", item="a")


def existence_of(data, values):
    return Database(read(data), existence=values).existence.tolist()


def test_a_sorted_frames_own_column_stays_with_its_rows():
    frame = sorted_frame()
    assert existence_of(frame, frame["real"]) == [0, 0.1, 0.2, 0.3]
    assert existence_of(pa.table(frame), frame["real"]) == [0, 0.1, 0.2, 0.3]
    db = read(frame)
    assert db[frame["real"] > 0.15].transaction_ids.tolist() == [2, 3]
    assert db[1:][frame["real"][1:] > 0.25].transaction_ids.tolist() == [3]


def test_an_index_that_is_named_as_the_ids_is_matched_with_them():
    frame = sorted_frame().sort_index()
    by_id = frame.set_index("id")["real"].sort_index()
    assert existence_of(frame, by_id) == existence_of(frame, frame["real"]) == [0.2, 0, 0.3, 0.1]


def test_a_frames_own_column_in_another_order_is_matched_with_its_index():
    frame = sorted_frame().assign(id=list("wxyz"))
    assert existence_of(frame, frame["real"].iloc[::-1]) == [0, 0.1, 0.2, 0.3]


def test_row_numbers_that_fit_two_readings_are_an_error_whose_advice_works():
    frame = sorted_frame()
    db = read(frame)
    without_index = pickle.loads(pickle.dumps(db))
    for data, values in [(without_index, frame["real"]), (db, frame["real"].iloc[::-1])]:
        with pytest.raises(ValueError, match=r"two ways.*to_numpy.*rename_axis\(\['id'\]\)"):
            Database(data, existence=values)
    by_id = frame["real"].set_axis(frame["id"].to_numpy()).iloc[::-1].rename_axis(["id"])
    for values in (frame["real"].to_numpy(), by_id):
        assert Database(without_index, existence=values).existence.tolist() == [0, 0.1, 0.2, 0.3]


def test_an_xarray_is_matched_by_its_coordinate():
    pytest.importorskip("xarray")
    values = pd.Series([1, 0.5, 0.25], list("zyx")).to_xarray()
    assert Database(frame_with(list("xyz")), existence=values).existence.tolist() == [0.25, 0.5, 1]


@pytest.mark.parametrize("option", ["existence", "counts"])
@pytest.mark.parametrize(
    "values",
    [
        pa.chunked_array([[1], [None, 1]]).dictionary_encode(),
        pa.array([1, None, 1]).dictionary_encode(),
        pd.Series([1, None, 1], dtype="category"),
        pd.Series([True, None, True], dtype="boolean"),
        [1, None, 1],
    ],
    ids=["chunks", "dictionary", "categories", "nullable", "list"],
)
def test_a_null_is_missing_in_every_kind_of_vector(option, values):
    with pytest.raises(ValueError, match=f"row 1: {option} is missing"):
        Database(np.ones((3, 1)), **{option: values})


def test_a_null_in_a_dictionary_is_no_part_of_a_mask():
    with pytest.raises(TypeError, match="without missing values"):
        Database(np.ones((3, 1)))[pa.chunked_array([[False, None, True]]).dictionary_encode()]


@pytest.mark.parametrize("values", [{0: 0.5, 1: 0.5}, {0, 1}])
def test_a_dict_or_a_set_is_no_vector(values):
    with pytest.raises(TypeError, match="must be a vector, not a"):
        ufim.contrast([["a"], ["b"]], values)
