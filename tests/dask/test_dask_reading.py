"""Partitions are read as the same table in memory would be."""

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from agreement import assert_same

import ufim
from ufim.dask import readers

WIDE = {"a": [0.9, 1.0], "b": [1.0, 0.95]}


def save(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def mined_alike(source, frame, **options):
    expected = ufim.Database(frame, **options)
    partitions = ufim.dask.Partitions(source, **options)
    assert (partitions.items, len(partitions)) == (expected.items, len(expected))
    assert_same(ufim.dask.mine(partitions, min_count=1), ufim.mine(expected, min_count=1))
    if not isinstance(source, dd.DataFrame):
        assert_same(
            ufim.mine(ufim.read(source, **options), min_count=1), ufim.mine(expected, min_count=1)
        )
    return partitions


def test_the_folders_above_a_source_are_no_columns(tmp_path):
    save(tmp_path / "seed=1/s.parquet", WIDE)
    for source in ("seed=1/s.parquet", "seed=1", "seed=1/*.parquet"):
        assert not mined_alike(tmp_path / source, pa.table(WIDE)).layout.ignore


@pytest.mark.parametrize(
    "folders", [["fold=0", "fold=1"], ["year=2024/month=1", "year=2024/month=2"]]
)
def test_keys_above_wide_files_are_no_items(tmp_path, folders):
    for folder in folders:
        save(tmp_path / folder / "part.parquet", WIDE)
    layout = mined_alike(tmp_path, pa.concat_tables([pa.table(WIDE)] * 2)).layout
    assert layout.ignore == tuple(part.split("=")[0] for part in folders[0].split("/"))


def test_keys_keep_their_leading_zeros(tmp_path):
    for item in ("007", "7"):
        save(tmp_path / f"item={item}/part.parquet", {"tid": [1, 2]})
    mined_alike(tmp_path, pa.table({"tid": [1, 2, 1, 2], "item": ["007", "007", "7", "7"]}))


@pytest.mark.parametrize("key", ["tid", ["tid", "shop"]])
def test_ids_in_different_units_of_time_match(tmp_path, key):
    times = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"])
    for unit, item in [("ns", "a"), ("us", "b")]:
        ids = pa.array(times, pa.timestamp(unit))
        save(tmp_path / f"{unit}.parquet", {"tid": ids, "item": [item] * 3, "shop": [5] * 3})
    frame = pd.DataFrame({"tid": [*times, *times], "item": list("aaabbb"), "shop": 5})
    assert len(mined_alike(tmp_path, frame, transaction=key)) == 3


@pytest.mark.parametrize("n_opening", [1, 100])
def test_ids_of_different_types_are_refused(tmp_path, monkeypatch, n_opening):
    monkeypatch.setattr(readers, "_OPENING_ROWS", n_opening)
    save(tmp_path / "0.parquet", {"tid": [5], "item": ["a"]})
    save(tmp_path / "1.parquet", {"tid": ["5"], "item": ["b"]})
    with pytest.raises(ValueError, match=r"column 'tid' holds .*give it one type"):
        ufim.dask.Partitions(tmp_path)


@pytest.mark.parametrize("name", ["items", "basket", "bought"])
@pytest.mark.parametrize("ids", [{}, {"id": [5, 6]}])
def test_lists_that_dask_made_text_are_read(name, ids):
    frame = pd.DataFrame({**ids, name: [["a", "b"], ["a"]]})
    mined_alike(dd.from_pandas(frame, 2), frame)
    with dask.config.set({"dataframe.convert-string": False}):
        mined_alike(dd.from_pandas(frame, 2), frame)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (
            {"tid": [1, 1, 2, 2], "item": list("abab"), "sure": [1, 1, 1, 0.5]},
            {"probability": "sure"},
        ),
        (
            {"user": [1, 1, 2, 2], "item": list("abab"), "day": [3, 3, 3, 4]},
            {"transaction": ["user", "day"]},
        ),
    ],
)
def test_a_doubt_in_a_later_partition_is_raised(columns, options, monkeypatch):
    monkeypatch.setattr(readers, "_OPENING_ROWS", 2)
    frame = pd.DataFrame(columns)
    with pytest.raises(ValueError, match="partition 1") as caught:
        ufim.dask.Partitions(dd.from_pandas(frame, 2))
    assert options in [reading.options for reading in caught.value.readings]
    mined_alike(dd.from_pandas(frame, 2), frame, **options)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"id": [5, 6], "items": ["7,8", "7,x"]}, {"item_separator": ","}),
        ({"colour": ["red", "blue"], "size": [1, 1]}, {"format": "categorical"}),
        ({**WIDE, "height": [410, 385]}, {"ignore": "height"}),
        ({**WIDE, "c": [1.0, 1.0]}, {"item": ["a", "c"]}),
    ],
)
def test_every_format(columns, options, tmp_path):
    frame = pd.DataFrame(columns)
    mined_alike(dd.from_pandas(frame, 2), frame, **options)
    frame.to_parquet(tmp_path / "t.parquet")
    mined_alike(tmp_path, frame, **options)
