"""The forms in which strata and outcomes are given."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ufim

RANDOM = np.random.default_rng(0)
SITE = np.repeat(["north", "south"], 100)
SHADE = np.tile([0, 1], 100)
OAK = RANDOM.random(200) < np.where(SITE == "north", 0.9, 0.2)
FRAME = pd.DataFrame({"oak": OAK, "ash": OAK ^ (RANDOM.random(200) < 0.1)})


def p_values(data, strata):
    return ufim.significance(ufim.evaluate(data, [("oak", "ash")]), strata).p_value.tolist()


def test_a_column_that_became_the_ids_can_still_be_named():
    db = ufim.Database(FRAME.assign(site=SITE))
    assert p_values(db, "site") == p_values(FRAME, SITE) != p_values(FRAME, None)


@pytest.mark.parametrize(
    "table",
    [pa.table({"site": SITE, "shade": SHADE}), np.column_stack([SITE, SHADE]).tolist()],
)
def test_a_table_of_strata(table):
    joined = [f"{site}{shade}" for site, shade in zip(SITE, SHADE, strict=True)]
    assert p_values(FRAME, table) == pytest.approx(p_values(FRAME, joined), rel=1e-9, abs=0)


def test_a_series_is_matched_by_its_index():
    frame = FRAME.set_axis([f"plot {row}" for row in range(200)])
    outcome = pd.Series(SITE == "north", frame.index)
    expected = ufim.contrast(frame, outcome.to_numpy())
    assert len(expected)
    assert ufim.contrast(frame, outcome.sort_index()).p_value.tolist() == expected.p_value.tolist()
    strata = pd.DataFrame({"site": SITE}, frame.index).sort_index()
    assert p_values(frame, strata) == pytest.approx(p_values(frame, SITE), rel=1e-9, abs=0)


def test_a_masked_value_is_missing():
    with pytest.raises(ValueError, match="strata"):
        p_values(FRAME, np.ma.array(SHADE, mask=OAK))


def test_a_contrast_does_not_get_the_p_values_of_another_question():
    with pytest.raises(ValueError, match="already tested"):
        ufim.significance(ufim.contrast(FRAME, SITE == "north"))


@pytest.mark.parametrize("option", ["min_count", "min_support"])
def test_a_float32_threshold_ties_with_float32_data(option):
    p = np.float32(0.9)
    assert ufim.count(np.array([[p]]), measure="expected", **{option: p}) == 1


def test_a_named_column_of_whole_numbers_holds_classes():
    db = ufim.Database(FRAME.assign(kind=np.where(OAK, 10, 2 + SHADE)), ignore="kind")
    found = ufim.contrast(db, "kind")
    as_text = ufim.contrast(db, np.asarray(db.metadata["kind"]).astype(str))
    assert set(found.group) == {"10"}
    assert list(found) == list(as_text)


def shuffled_ids():
    """A frame that was sorted by its ids, which are the numbers of its rows in another order."""
    return FRAME.assign(id=np.random.default_rng(1).permutation(200), site=SITE).sort_values("id")


def test_a_sorted_frames_own_columns_stay_with_its_rows():
    frame = shuffled_ids()
    db = ufim.Database(frame, transaction="id", ignore="site")
    expected = ufim.contrast(db, frame["site"].to_numpy())
    assert len(expected)
    assert list(ufim.contrast(db, frame["site"])) == list(expected)
    assert p_values(db, frame[["site"]]) == p_values(db, frame["site"]) == p_values(db, "site")


@pytest.mark.parametrize("ids", ["index", "column", "two columns", "long table", "file"])
def test_partitions_match_a_series_as_a_database_does(ids, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = FRAME.set_axis([f"plot {row}" for row in range(200)]).rename_axis("id")
    outcome = pd.Series(SITE == "north", frame.index).iloc[::-1]
    # Dask puts the rows in another order, whose blocks would differ.
    expected = ufim.contrast(frame, outcome, clusters=False)
    key = None
    if ids in ("index", "file"):
        table = frame.rename_axis(None)
    elif ids == "column":
        table = frame.reset_index()
    elif ids == "two columns":
        table, key = frame.reset_index().assign(year=2020), ["id", "year"]
        outcome.index = pd.MultiIndex.from_product([outcome.index, [2020]])
    else:
        table = frame.astype(float).reset_index().melt("id", var_name="item", value_name="prob")
    data = dd.from_pandas(table, 2)  # which sorts it by its index
    if ids == "file":
        data = tmp_path / "plots.parquet"
        table.to_parquet(data)
    found = ufim.contrast(ufim.dask.Partitions(data, transaction=key), outcome, clusters=False)
    assert len(found) == len(expected) > 0
    assert found.p_value == pytest.approx(expected.p_value, rel=1e-6, abs=0)


def test_a_null_in_a_dictionary_column_is_missing():
    sites = pa.chunked_array([[*SITE[:7], None, *SITE[8:]]]).dictionary_encode()
    assert "leaves out 1 transaction without an outcome" in repr(ufim.contrast(FRAME, sites))
    for strata in (sites, pa.table({"site": sites, "shade": SHADE})):
        with pytest.raises(ValueError, match="strata has no value in row 7"):
            p_values(FRAME, strata)


@pytest.mark.parametrize(
    "ids", [np.arange(200), np.arange(200) // 2, [f"plot {row}" for row in range(200)]]
)
def test_identifiers_are_no_outcome(ids):
    db = ufim.Database(FRAME.assign(id=ids), transaction="id")
    with pytest.raises(ValueError, match="different values in 200 transactions, as an identifier"):
        ufim.contrast(db, "id")
