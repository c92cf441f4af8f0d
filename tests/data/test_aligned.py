"""Values for each transaction are matched by id where their index holds the ids."""

import numpy as np
import pandas as pd
import pytest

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
