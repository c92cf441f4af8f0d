"""Partitioned mining on Dask's local scheduler. test_dask_cluster.py has the cluster."""

import pickle
from fractions import Fraction
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from agreement import (
    MEASURES,
    TARGETS,
    assert_same,
    assert_same_rules,
    mixed_matrix,
    random_options,
    sampled_seeds,
    streamed,
)

import ufim
import ufim.datasets
from ufim.cli import main

CUTS = [0, 0, 1, 7, 7, 60, 61, 200, 200]  # uneven, and empty at the start, middle and end

pytestmark = pytest.mark.usefixtures("kept_apart")


def swept(value):
    return pytest.param(value, marks=pytest.mark.sweep)


def partitioned(frame, cuts):
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in pairwise(cuts)]
    return dd.from_delayed(parts, frame.iloc[:0], verify_meta=False)


def chunked(matrix, cuts):
    return da.from_array(matrix, (tuple(np.diff(cuts).tolist()), -1))


def wide_frame():
    matrix = mixed_matrix(200, 7)
    matrix[:61, 6] = matrix[7:, 5] = 0  # items that some partitions lack
    return pd.DataFrame(matrix, columns=list("gfedcba"))


def long_frame():
    cells = wide_frame().assign(g=0.0).rename_axis(index="image", columns="label").stack()
    frame = cells.rename("confidence").reset_index()
    frame.loc[frame.image % 9 == 0, "confidence"] = 0  # transactions that hold nothing
    return frame[(frame.confidence > 0) | (frame.label == "g")].reset_index(drop=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("measure", [MEASURES[0], *map(swept, MEASURES[1:])])
def test_every_measure_and_target(measure, target):
    options = {"min_count": 6, "measure": measure, "target": target}
    found = ufim.dask.mine(partitioned(wide_frame(), CUTS), **options)
    assert len(found) > 0
    assert_same(found, ufim.mine(wide_frame(), **options))


@pytest.mark.parametrize("seed", sampled_seeds(70))
def test_any_options_and_any_cuts(seed, tune):
    random = np.random.default_rng(seed)
    n_rows, n_items = random.choice([1, 5, 30, 200, 3000]), random.integers(4, 9)
    matrix = mixed_matrix(n_rows, n_items, seed, random.choice([0.1, 0.5, 0.9]))
    matrix = np.ceil(2 * matrix) / 2 if seed % 5 == 0 else matrix  # ties
    if seed % 2:
        tune(ITEMS_WORTH_SCREENING=2)
    cuts = [0, *np.sort(random.integers(0, n_rows + 1, random.integers(10))), n_rows]
    options = random_options(random, n_rows, n_items)
    assert_same(ufim.dask.mine(chunked(matrix, cuts), **options), ufim.mine(matrix, **options))


def test_against_exact_fractions():
    matrix = np.random.default_rng(0).integers(0, 11, (90, 1)) / 10
    mass = [Fraction(1)]
    for p in map(Fraction, matrix[:, 0]):
        mass = [a * (1 - p) + b * p for a, b in zip([*mass, 0], [0, *mass], strict=True)]
    for tau in (1e-9, 0.3, 0.9, 1 - 1e-9):
        support = max(i for i in range(91) if sum(mass[i:]) >= tau)
        (row,) = ufim.dask.mine(da.from_array(matrix, 7), min_count=support - 1, tau=tau)
        assert row.probabilistic_support == support
        assert row.frequentness == pytest.approx(float(sum(mass[support - 1 :])), abs=1e-10)


def test_only_a_tie_needs_its_bands(passes):
    matrix = np.random.default_rng(0).uniform(0.5, 1, (40_001, 4))
    matrix[:, 0] = 0.5  # P(S >= 20,001) is exactly one half
    tau = 0.5 + 4.95e-11  # which that reaches, as a tie, by only 5e-13
    found = ufim.dask.mine(da.from_array(matrix, (3000, 2)), min_count=20_001, tau=tau)
    assert_same(found, ufim.mine(matrix, min_count=20_001, tau=tau))
    assert found[(0,)].probabilistic_support == 20_001
    assert [(name, len(answer[0])) for name, answer in passes if "band" in name] == [("band1", 1)]


def test_sketches_are_refined_before_bands_are_asked_for(passes):
    matrix = np.random.default_rng(0).uniform(0, 1, (800, 12))
    found = ufim.dask.mine(da.from_array(matrix, (300, 12)), min_count=180)
    assert_same(found, ufim.mine(matrix, min_count=180))
    assert [name for name, _ in passes if name.endswith("2")] == ["sketch2", "sketch2"]


def test_what_comes_back_does_not_grow_with_the_rows(passes):
    sizes = []
    for n_rows in (60_000, 240_000):
        matrix = np.random.default_rng(0).uniform(0, 1, (n_rows, 5))
        ufim.dask.mine(da.from_array(matrix, (n_rows // 3, 5)), 0.2)
        sizes.append([(name, answer.shape[0]) for name, answer in passes])
        assert all(answer.shape[1] <= 9 for _, answer in passes)
        passes.clear()
    assert sizes[0] == sizes[1] == [("sketch2", 10), ("sketch3", 10)]


def test_a_level_may_take_several_passes(tune, passes):
    tune(MOST_BYTES_BACK=600)
    matrix = mixed_matrix(40, 7)
    found = ufim.dask.mine(da.from_array(matrix, 15), min_count=3, max_len=2)
    assert_same(found, ufim.mine(matrix, min_count=3, max_len=2))
    names = [name for name, _ in passes]
    assert min(names.count("sketch2"), names.count("band2")) > 1


def test_pairs_of_many_items_are_screened(passes):
    baskets = ufim.datasets.make_baskets(6000, 1500, n_patterns=600)
    db = ufim.datasets.with_gaussian(baskets)
    rows = np.repeat(np.arange(len(db)), np.diff(db.indptr))
    frame = pd.DataFrame({"transaction": rows, "item": db.indices, "probability": db.data})
    found = ufim.dask.mine(dd.from_pandas(frame, 4), min_count=12, max_len=2)
    assert_same(found, ufim.mine(frame, min_count=12, max_len=2))
    n_singles = np.count_nonzero(np.diff(found.offsets) == 1)
    n_sketched = len(next(answer for name, answer in passes if name == "sketch2"))
    assert n_singles > 500
    assert n_sketched < n_singles**2 / 20


def test_tau_of_one_counts_only_certain_rows():
    matrix = np.array([[1, 1 - 2**-53], [1, 1], [1 - 2**-53, 1], [1, 0.5]] * 5)
    found = ufim.dask.mine(da.from_array(matrix, 3), min_count=5, tau=1)
    assert found.probabilistic_support.tolist() == [15, 10, 5]
    nothing = ufim.dask.mine(da.from_array(matrix, 3), min_count=16, tau=1)
    assert nothing.parameters["strongest"] == (0, 15)


@pytest.mark.parametrize("ids", ["integer", "text", *map(swept, ["time", "categorical", "index"])])
@pytest.mark.parametrize("is_sorted", [True, False], ids=["sorted", "scattered"])
def test_transactions_that_span_partitions(is_sorted, ids, passes):
    frame = long_frame()
    if ids in ("text", "categorical"):
        frame["image"] = frame.image.map("{:03}.jpg".format)
    if ids == "categorical":
        frame = frame.astype({"image": "category", "label": "category"})
    if ids == "time":
        frame["image"] = pd.to_datetime(frame.image, unit="s")
    if ids == "index":
        frame = frame.set_index("image")
    if not is_sorted:
        frame = frame.sample(frac=1, random_state=0)
    data = partitioned(frame, [0, 0, 2, 3, 4, 4, 101, 333, len(frame)])
    assert_same(ufim.dask.mine(data, 0.02), ufim.mine(frame, 0.02))
    assert ("held" in passes.opening) != is_sorted  # the copy that a shuffle makes


@pytest.mark.parametrize("ids", [[1, 2, 2, 3], [2, 5, 2, 3]], ids=["seam", "shuffle"])
def test_an_item_repeated_across_partitions(ids):
    frame = pd.DataFrame({"tid": ids, "item": list("aaab"), "p": [0.5, 0.5, 0.8, 1]})
    data = partitioned(frame, [0, 2, 4])
    with pytest.raises(ValueError, match=r"partition \d, transaction 2, item 'a': it occurs twice"):
        ufim.dask.mine(data, min_count=1)
    for how in ("max", "noisy_or"):
        expected = ufim.mine(ufim.Database(frame, duplicates=how), min_count=1, tau=0.5)
        assert_same(ufim.dask.mine(data, min_count=1, tau=0.5, duplicates=how), expected)


def test_a_shuffled_copy_does_not_outlive_its_use(tmp_path):
    frame = long_frame().sample(frac=1, random_state=0)
    with dask.config.set(temporary_directory=str(tmp_path)):
        data = ufim.dask.Partitions(dd.from_pandas(frame, 3, sort=False))
        assert len(list(tmp_path.glob("ufim-*/*"))) == 3
        ufim.dask.mine(data, 0.05)
        del data
        assert not list(tmp_path.glob("ufim-*"))
        found = ufim.dask.mine(dd.from_pandas(frame, 3, sort=False), 0.05, target="maximal")
        assert not list(tmp_path.glob("ufim-*"))
        assert_same_rules(found, ufim.mine(frame, 0.05, target="maximal"))


def test_named_columns_certain_items_and_missing_values():
    frame = long_frame().set_axis(["x", "y", "z"], axis=1)
    frame.loc[5, "z"] = np.nan
    for probability in ("z", "none"):
        names = {"transaction": "x", "item": "y", "probability": probability, "missing": "absent"}
        expected = ufim.mine(ufim.Database.from_long(frame, **names), 0.1)
        assert_same(ufim.dask.mine(dd.from_pandas(frame, 3), 0.1, **names), expected)


def test_the_layout_is_told_from_rows_beyond_a_short_first_partition():
    frame = wide_frame()
    frame.insert(0, "index", np.arange(200))  # ids, which one row alone would not show
    assert_same(ufim.dask.mine(partitioned(frame, CUTS), 0.1), ufim.mine(frame, 0.1))


@pytest.mark.parametrize("make", [wide_frame, swept(long_frame)])
def test_a_folder_of_parquet_files(make, tmp_path, tune):
    tune(PARQUET_PARTITION_CELLS=500)
    frame = make()
    for number, (start, stop) in enumerate(pairwise([*CUTS, len(frame)])):
        frame[start:stop].to_parquet(tmp_path / f"{number}.parquet", row_group_size=25)
    (tmp_path / "_SUCCESS").touch()
    found = ufim.dask.mine(tmp_path, 0.03, target="closed")
    assert found.source.n_partitions > len(CUTS)
    assert_same(found, ufim.mine(frame, 0.03, target="closed"))
    assert_same(ufim.dask.mine(dd.read_parquet(tmp_path), 0.03, target="closed"), found)


def test_parquet_files_with_different_columns(tmp_path):
    pq.write_table(pa.table({"a": [0.9, 1.0], "b": [1.0, 1.0]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"c": [0.2], "b": [0.9]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"d": [0.1]}), tmp_path / "2.parquet")
    pq.ParquetWriter(tmp_path / "3.parquet", pa.schema({"a": pa.float64()})).close()
    db = ufim.Database([{"a": 0.9, "b": 1}, {"a": 1, "b": 1}, {"b": 0.9, "c": 0.2}, {"d": 0.1}])
    assert_same(ufim.dask.mine(tmp_path, min_count=1), ufim.mine(db, min_count=1))


def test_a_column_of_baskets(tmp_path):
    parts = [[["tea", "jam"], []], [], [["bun", "tea"], ["jam", "tea"], ["bun"]]]
    for number, baskets in enumerate(parts):
        table = pa.table({"basket": pa.array(baskets, pa.list_(pa.string()))})
        pq.write_table(table, tmp_path / f"{number}.parquet")
    assert_same(ufim.dask.mine(tmp_path, min_count=1), ufim.mine(parts[0] + parts[2], min_count=1))


def test_folders_named_for_a_column(tmp_path):
    long_frame().to_parquet(tmp_path / "data", partition_cols=["label"])
    assert_same(ufim.dask.mine(tmp_path / "data", 0.05), ufim.mine(long_frame(), 0.05))


def test_a_bad_value_names_its_partition_and_row(tmp_path, tune):
    wide, long = wide_frame(), long_frame()
    wide.loc[65, "e"] = long.loc[65, "confidence"] = 7
    for data in (partitioned(wide, CUTS), partitioned(long, CUTS), chunked(wide.to_numpy(), CUTS)):
        with pytest.raises(ValueError, match=r"^partition 6, row 4, item .*7\.0 is not a prob"):
            ufim.dask.mine(data, 0.1)
    tune(PARQUET_PARTITION_CELLS=1)
    wide.to_parquet(tmp_path / "w.parquet", row_group_size=30)
    with pytest.raises(ValueError, match=r"^partition 2, row 5 \(row 65 of .*w\.parquet\), item"):
        ufim.dask.mine(tmp_path, 0.1)


def test_folders_that_cannot_be_mined(tmp_path):
    with pytest.raises(FileNotFoundError):
        ufim.dask.mine(tmp_path / "nowhere", 0.1)
    with pytest.raises(ValueError, match="no files"):
        ufim.dask.mine(tmp_path, 0.1)
    wide_frame().to_parquet(tmp_path / "m.parquet")
    for name in ("a.txt", "z.txt"):
        (tmp_path / name).write_text("notes")
        with pytest.raises(ValueError, match=f"{name} is not Parquet"):
            ufim.dask.mine(tmp_path, 0.1)
        (tmp_path / name).unlink()
    data = ufim.dask.Partitions(tmp_path)
    wide_frame()[:50].to_parquet(tmp_path / "m.parquet")
    with pytest.raises(ValueError, match="has changed"):
        ufim.dask.mine(data, 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "depth-first"}, "all the transactions on every worker"),
        ({"executor": object()}, "all the transactions on every worker"),
        ({"method": "dp"}, "one after another"),
        ({"tau": 7}, "tau is a probability"),
        ({"include": ["z"]}, "unknown item 'z'"),
        ({"item": "label"}, "always wide"),
        ({"items": "abc"}, "list of labels"),
        ({"client": "here"}, "distributed.Client"),
        ({"max_itemsets": 5}, "more than max_itemsets"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ufim.dask.mine(da.ones((4, 3)), 0.5, **options)


def test_data_in_memory_is_pointed_to_the_other_miner():
    with pytest.raises(TypeError, match=r"use ufim\.mine"):
        ufim.dask.mine(wide_frame(), 0.5)


@pytest.mark.parametrize("target", TARGETS)
def test_no_rows(target):
    for frame in (wide_frame()[:0], long_frame()[:0]):
        found = ufim.dask.mine(partitioned(frame, [0, 0, 0]), 0.5, target=target)
        assert_same(found, ufim.mine(frame, 0.5, target=target))


def test_count_stream_and_progress_on_reused_partitions(passes):
    matrix, seen = mixed_matrix(100, 7), []
    data = ufim.dask.Partitions(da.from_array(matrix, (30, 2)), items=list("abcdefg"))
    expected = ufim.mine(ufim.Database(matrix, list("abcdefg")), 0.1)
    assert ufim.dask.count(data, 0.1, progress=seen.append) == len(expected) == seen[-1].itemsets
    assert streamed(ufim.dask.stream(data, 0.1, batch_size=4)) == streamed([expected])
    assert passes.opening.count("survey") == 1


def test_results_pickle_and_give_rules():
    data = dd.from_pandas(wide_frame(), 3).map_partitions(lambda part: part * 0.99)
    found = pickle.loads(pickle.dumps(ufim.dask.mine(data, 0.1, target="maximal")))
    assert_same_rules(found, ufim.mine(wide_frame() * 0.99, 0.1, target="maximal"))


@pytest.mark.parametrize(
    "command", [["mine", "--include", "f"], ["mine", "--count"], ["mine", "--stream"], ["rules"]]
)
def test_the_command_line_mines_a_folder(command, tmp_path, capsys):
    file = tmp_path / "0.parquet"
    np.ceil(wide_frame()).to_parquet(file)
    outputs = []
    for source in ([file], [tmp_path], [file, "--scheduler", "local"]):
        assert main([command[0], *map(str, source), "--min-count", "9", *command[1:]]) == 0
        outputs.append(sorted(capsys.readouterr().out.splitlines()))
    assert outputs[0] == outputs[1] == outputs[2] != []
