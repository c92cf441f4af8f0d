"""Noisy readings as exclusive bins."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import norm

import ufim
from ufim import Database

READINGS = {"site": ["x", "y", "x"], "t": [9.0, 20.0, 31.5], "wind": [0, 3, 8]}


def matrix(db):
    return np.column_stack([db.probabilities([item]) for item in db.items])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_bins_have_the_gaussians_mass(frame):
    db = Database.from_measurements(
        frame(READINGS), bins={"t": [10, 20.5], "wind": 2}, sd={"t": 2, "wind": [1, 2, 3]}
    )
    assert db.exclusive == (("t<10", "10<=t<20.5", "t>=20.5"), ("wind<4", "wind>=4"))
    t = np.diff(norm.cdf([-np.inf, 10, 20.5, np.inf], np.c_[READINGS["t"]], 2))
    wind = np.diff(norm.cdf([-np.inf, 4, np.inf], np.c_[READINGS["wind"]], np.c_[[1, 2, 3]]))
    np.testing.assert_allclose(matrix(db), np.hstack([t, wind]), atol=1e-15)
    assert db.metadata.to_pydict() == {"site": READINGS["site"]}
    assert ufim.mine(db, min_count=1e-9, measure="expected").itemsets.lengths.max() == 2


def test_a_far_bin_keeps_its_digits():
    db = Database.from_measurements(np.zeros((1, 1)), bins=[-np.inf, -20, 20, np.inf], sd=1)
    np.testing.assert_allclose(matrix(db), [[norm.cdf(-20), 1, norm.sf(20)]], rtol=1e-12)


def test_an_exact_reading_is_in_the_bin_that_starts_at_it():
    db = Database.from_measurements({"t": [9, 10, None]}, bins=[10], sd=0, missing="absent")
    assert matrix(db).tolist() == [[1, 0], [0, 1], [0, 0]]


def test_a_column_may_hold_each_readings_deviation():
    frame = pd.DataFrame({"t": [0.0, 0.0], "error": [1.0, 2.0]}, index=["a", "b"])
    for sd in ("error", {"t": "error"}):
        db = Database.from_measurements(frame, bins=[1], sd=sd)
        np.testing.assert_allclose(db.probabilities(["t<1"]), norm.cdf([1, 0.5]))
        assert (db.n_items, db.transaction_ids.tolist()) == (2, ["a", "b"])


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ([1, np.nan, 2], {}, "row 1, column 't': the value is missing"),
        ([np.inf, 1, 2], {}, "row 0, column 't': the value is infinite"),
        ([1, 2], {"sd": [1, -1]}, "row 1, column 't': sd must be"),
        ([1, 2], {"sd": [1, 1, 1]}, "sd has the shape"),
        ([1, 2], {"bins": [2, 1]}, "ascending cut points"),
        ([1, 2], {"bins": 1}, "bins must be a whole number of at least 2"),
        ([1, 2], {"bins": {"u": 2}}, "bins='u' must name exactly one of the columns"),
        ([1, 1], {}, "no range to divide"),
        (["a", "b"], {}, "none of the columns 't' holds numbers"),
        (["a", "b"], {"sd": {"t": 1}}, "column 't': 'a' is not a number"),
    ],
)
def test_bad_input_is_named(column, options, message):
    with pytest.raises(ValueError, match=message):
        Database.from_measurements({"t": column}, **{"bins": 2, "sd": 1} | options)


@pytest.mark.parametrize(
    ("readings", "name"),
    [
        (pd.Series([1, 2, 3.0], name="t"), "t"),
        (pl.Series("t", [1, 2, 3]), "t"),
        (np.array([1, 2, 3.0]), 0),
        ([1, 2, 3], 0),
        ([{"t": 1}, {"t": 2, "o": "a"}, {"t": 3.0}], "t"),
        (np.array([(1,), (2,), (3,)], [("t", float)]), "t"),
        ({"t": [1, 2, 3.0], "o": ["a", 1, 2.0]}, "t"),
        (pd.DataFrame({"t": [1, 2, 3.0], "o": ["a", 1, 2.0]}), "t"),
        (pd.DataFrame({"t": [1, 2, 3.0]}, dtype=object), "t"),
    ],
)
def test_other_forms_of_readings(readings, name):
    db = Database.from_measurements(readings, [2], 1)
    assert db.items == (f"{name}<2", f"{name}>=2")
    assert db.probabilities(db.items[0]) == pytest.approx(norm.cdf([1, 0, -1]))


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        (pd.DataFrame([[1, 2], [3, 4.0]], columns=["t", "t"]), "two columns are named 't'"),
        (pa.table([[1, 2], [3, 4]], ["t", "t"]), "two columns are named 't'"),
        ({"t": [1, 2], "u": [1]}, "column 'u' has 1 values, but column 't' has 2"),
        ({"t": 1}, "column 't' must be a list"),
        ([[1, 2], [3]], "the same number of cells"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
    ],
)
def test_readings_that_are_no_table(readings, message):
    with pytest.raises(ValueError, match=message):
        Database.from_measurements(readings, 2, 1)


def test_a_series_of_deviations_is_matched_by_id():
    frame = pd.DataFrame({"t": [1.0, 1.0]}, index=["x", "y"])
    db = Database.from_measurements(frame, [2], pd.Series({"y": 2.0, "x": 1.0}))
    assert db.probabilities("t<2") == pytest.approx(norm.cdf([1, 0.5]))
