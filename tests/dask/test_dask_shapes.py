"""Shapes that are awkward in partitions, and what a call leaves behind."""

import gc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from agreement import alike_matrix, assert_same, mixed_matrix, n_databases
from dask.callbacks import Callback

import ufim
from ufim.cli import loading, main


@pytest.mark.usefixtures("kept_apart")
@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("shape", ["three families", "alike only together", "near-certain"])
def test_alike_columns_need_few_sketches(shape, target, passes):
    matrix, options = alike_matrix(shape), {"min_count": 60, "target": target}
    found = ufim.dask.mine(da.from_array(matrix, (110, -1)), **options)
    assert_same(found, ufim.mine(matrix, **options))
    assert np.diff(found.offsets).max() >= 36
    n_judged = sum(len(answer) for name, answer in passes if "sketch" in name)
    assert 0 < n_judged < 200_000  # of over 2^35 frequent itemsets


def test_small_data_is_gathered_unless_levels_are_asked_for(passes):
    matrix = mixed_matrix(200, 6)
    data, expected = ufim.dask.Partitions(da.from_array(matrix, (7, -1))), ufim.mine(matrix, 0.1)
    assert_same(ufim.dask.mine(data, 0.1), expected)
    assert [name for name, _ in passes] == ["gather"]
    assert_same(ufim.dask.mine(data, 0.1, algorithm="apriori"), expected)
    assert "sketch2" in [name for name, _ in passes]


def test_tiny_partitions_are_joined(tune):
    tune(LEAST_TASK_SIZE=300)
    matrix, options = np.random.default_rng(0).random((100, 5)), {"min_count": 9, "max_len": 2}
    tasks = []
    with Callback(pretask=lambda key, *_: tasks.append(key)):
        found = ufim.dask.mine(da.from_array(matrix, (2, -1)), algorithm="apriori", **options)
    assert_same(found, ufim.mine(matrix, **options))
    assert {key[1] for key in tasks if key[0].startswith("ufim_sketch2-")} == {0, 25}


@pytest.mark.usefixtures("kept_apart")
@pytest.mark.parametrize("include", [(), pytest.param((3,), marks=pytest.mark.sweep)])
def test_the_pair_screen_sends_no_more_than_its_limit(include, tune, passes):
    tune(ITEMS_WORTH_SCREENING=2)
    tune(MOST_BYTES_BACK=16 * 300)
    matrix = np.random.default_rng(0).beta(0.5, 0.5, (30, 60))
    options = {"min_count": 4 if include else 8, "measure": "expected", "include": include}
    found = ufim.dask.mine(da.from_array(matrix, (10, -1)), **options)
    assert_same(found, ufim.mine(matrix, **options))
    answers = [answer for name, answer in passes if "screen" in name]
    assert answers[0] is None
    assert 0 < max(len(answer[0]) for answer in answers if answer) <= 300


@pytest.mark.usefixtures("kept_apart")
def test_a_hopeless_question_takes_no_pass(passes):
    with pytest.raises(ufim.TooManyItemsetsError):
        ufim.dask.mine(da.ones((100, 60), chunks=(25, -1)), 0.5)
    assert passes == []


@pytest.mark.usefixtures("kept_apart")
def test_the_n_jobs_of_a_call_holds_for_a_handle_with_more(passes):
    data = ufim.dask.Partitions(da.from_array(mixed_matrix(400, 5), (200, -1)), n_jobs=4)
    ufim.dask.mine(data, 0.2, n_jobs=1)
    assert set(passes.n_threads) == {1}


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
@pytest.mark.parametrize("max_itemsets", [None, 2])
def test_no_partition_outlives_a_call(algorithm, max_itemsets):
    data, was_refused = da.from_array(alike_matrix("nested"), (110, -1)), False
    gc.collect()
    gc.disable()
    n_before = n_databases()
    try:
        try:
            ufim.dask.mine(
                data, 0.2, target="closed", algorithm=algorithm, max_itemsets=max_itemsets
            )
        except ufim.TooManyItemsetsError:
            was_refused = True
        assert was_refused == (max_itemsets is not None)
        assert n_databases() <= n_before
    finally:
        gc.enable()


def test_the_command_line_gives_partitions_the_model(tmp_path, capsys, monkeypatch, passes):
    random, folder = np.random.default_rng(0), tmp_path / "scores"
    frame = pd.DataFrame(random.random((60, 4)) / 2, columns=list("0123"))
    frame = frame.assign(real=random.random(60), times=random.integers(1, 9, 60))
    folder.mkdir()
    frame[:25].to_parquet(folder / "a.parquet", index=False)
    frame[25:].to_parquet(folder / "b.parquet", index=False)
    (tmp_path / "parents.csv").write_text("child,parent\n2,P\n3,P\n")
    options = ["--min-count", "2", "--existence", "real", "--counts", "times"]
    options += ["--exclusive", "0", "1", "--hierarchy"]

    def output(*source):
        passes.clear()
        assert main(["mine", *map(str, source), *options, str(tmp_path / "parents.csv")]) == 0
        return capsys.readouterr().out, bool(passes)

    expected, used_dask = output(folder)
    assert "P" in expected
    assert not used_dask
    assert output(folder / "*.parquet", "--scheduler", "local") == (expected, True)
    monkeypatch.setattr(loading, "_MOST_CELLS_READ_HERE", 100)
    assert output(folder) == (expected, True)
    assert main(["mine", str(folder), "--scheduler", "local", "--min-count", "2", "--sd", "1"]) != 0
    assert "--sd does not apply to partitions" in capsys.readouterr().err


@pytest.mark.parametrize("is_gathered", [True, False])
def test_findings_count_the_empty_transactions_that_are_added(is_gathered, request):
    if not is_gathered:
        request.getfixturevalue("kept_apart")
    random = np.random.default_rng(0)
    matrix = random.random((300, 1)) * random.uniform(0.5, 1, (300, 4))
    rows, items = np.nonzero(matrix)
    frame = pd.DataFrame({"transaction": rows, "item": items, "probability": matrix.ravel()})
    data = ufim.dask.Partitions(dd.from_pandas(frame, 7), transactions=400)
    found = ufim.surprising(data, max_len=2)
    expected = ufim.surprising(ufim.Database.from_long(frame, transactions=400), max_len=2)
    assert list(found.itemsets) == list(expected.itemsets) != []
    for name, column in expected.columns.items():
        np.testing.assert_allclose(found.columns[name], column, rtol=1e-6)
    with pytest.raises(ValueError, match="empty transactions"):
        ufim.surprising(data, strata=np.arange(400) % 2)
