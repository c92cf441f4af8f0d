import csv
import datetime
import gzip
import io
import json
import os
import stat
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from handmade import AWKWARD_LABELS, everything, independent, itemsets_of

import ufim

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
EXTENSIONS = ["csv", "tsv", "jsonl", "parquet", "spmf"]


@pytest.fixture(params=["itemsets", "rules"])
def result(request):
    found = everything(AWKWARD_LABELS, max_len=2)
    return found if request.param == "itemsets" else ufim.association_rules(found, 0.7)


def records(result):
    names = list(result.to_pandas())
    columns = [result[name] for name in names]
    columns = [c.tolist() if isinstance(c, np.ndarray) else list(map(list, c)) for c in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def read_back(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return list(map(json.loads, file))
        rows = csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        return [{name: json.loads(cell) for name, cell in row.items()} for row in rows]


def test_frames_agree(result):
    assert len(result) > 100
    assert result.to_arrow().to_pylist() == result.to_polars().to_dicts() == records(result)
    assert pa.table(result).equals(result.to_arrow())
    as_sets = [
        {name: frozenset(x) if isinstance(x, list) else x for name, x in row.items()}
        for row in records(result)
    ]
    frame = result.to_pandas()
    assert frame.to_dict("records") == as_sets
    frame.loc[0, "support"] = 5  # the frame is the caller's own
    assert result.support[0] <= 1


@pytest.mark.parametrize("extension", EXTENSIONS[:4])
def test_files_read_back_exactly(result, extension, tmp_path):
    path = tmp_path / f"out.{extension}"
    for rows in (result, result[::-3], result[5:9], result[:0]):
        rows.write(path)
        assert read_back(path) == records(rows)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", EXTENSIONS[:4])
def test_files_of_many_batches(extension, tmp_path, tune):
    tune(RESULT_ROWS_AT_ONCE=4)
    found, path = everything("abcde"), tmp_path / f"out.{extension}"
    found.write(path)
    assert read_back(path) == records(found)


def test_empty_results_keep_their_columns_and_types(result):
    assert result[:0].to_arrow().schema == result.to_arrow().schema
    assert result[:0].to_polars().schema == result.to_polars().schema
    assert result[:0].to_pandas().dtypes.equals(result.to_pandas().dtypes)


@pytest.mark.parametrize(
    ("items", "in_arrow"),
    [
        ([7, 2**40], [7, 2**40]),
        (["007", "7"], ["007", "7"]),
        ([7, "x"], ["7", "x"]),
        ([7, "7"], ["7", "'7'"]),
        ([1, 2**70], ["1", str(2**70)]),
        ([0.5, 1.5], [0.5, 1.5]),
        ([("a", 1), ("b", 2)], ["('a', 1)", "('b', 2)"]),
        ([datetime.date(2020, 1, d) for d in (1, 2)], [datetime.date(2020, 1, d) for d in (1, 2)]),
    ],
)
def test_label_types(items, in_arrow):
    found = everything(items)
    assert found.to_arrow()["itemsets"][2].as_py() == in_arrow
    assert found.to_pandas()["itemsets"][2] == frozenset(items)
    found.write(text := io.StringIO(), "jsonl")
    in_json = [x if isinstance(x, int | float) else str(x) for x in items]
    assert json.loads(text.getvalue().splitlines()[2])["itemsets"] == in_json


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "spmf", "table"])
def test_no_file_has_control_codes_or_formulas(result, format):
    result.write(text := io.StringIO(), format)
    lines = text.getvalue().splitlines()
    assert len(lines) == len(result) + (format in ("csv", "tsv", "table"))
    assert all(line.replace("\t", "").isprintable() for line in lines)
    if format in ("csv", "tsv"):
        for delimiter in ",;\t":
            for row in csv.reader(lines, delimiter=delimiter):
                for cell in row:
                    assert not cell.startswith(("=", "+", "@"))


def test_whole_floats_are_not_read_as_integers(tmp_path):
    found = itemsets_of(independent([[1, 1e-30]]), [(0,)] * 200 + [(1,)])
    found.write(tmp_path / "a.csv")
    found.write(tmp_path / "a.jsonl")
    for frame in (pl.read_csv(tmp_path / "a.csv"), pl.read_ndjson(tmp_path / "a.jsonl")):
        assert frame["expected_support"].to_list() == found.expected_support.tolist()
        assert frame["frequentness"].dtype == pl.Float64


def test_infinite_conviction(tmp_path):
    rules = ufim.association_rules(itemsets_of(independent([[1, 1], [0, 1], [0, 0]]), [(0, 1)]), 0)
    rules.write(tmp_path / "a.csv")
    rules.write(tmp_path / "a.jsonl")
    assert pd.read_csv(tmp_path / "a.csv")["conviction"][1] == np.inf
    assert [row["conviction"] for row in read_back(tmp_path / "a.jsonl")][1] is None


def test_spmf_form():
    source = independent([[1, 0.5], [1, 0.25]], [4, "whole milk"])
    found = itemsets_of(source, [(0,), (0, 1)], measure="expected")
    found.write(text := io.StringIO(), "spmf")
    assert text.getvalue() == '4 #SUP: 2.0\n4 "whole milk" #SUP: 0.75\n'
    ufim.association_rules(found).write(text := io.StringIO(), "spmf")
    assert text.getvalue() == '"whole milk" ==> 4 #SUP: 0.75 #CONF: 1.0 #LIFT: 1.0\n'


def test_parquet_keeps_the_parameters(tmp_path):
    everything("ab", tau=0.7, measure="normal").write(tmp_path / "a.parquet")
    stored = json.loads(pq.read_schema(tmp_path / "a.parquet").metadata[b"ufim"])
    assert (stored["tau"], stored["exact"]) == (0.7, False)


def test_gzip_upper_case_and_open_files(result, tmp_path):
    result.write(str(tmp_path / "A.CSV.GZ"))
    result.write(binary := io.BytesIO())
    assert gzip.decompress((tmp_path / "A.CSV.GZ").read_bytes()) == binary.getvalue()
    result.write(binary := io.BytesIO(), "parquet")
    assert pq.read_table(io.BytesIO(binary.getvalue())).to_pylist() == records(result)


def test_bad_destinations(tmp_path):
    found = everything("ab")
    with pytest.raises(ValueError, match=r"'a\.xlsx'.*\.csv"):
        found.write(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="not 'xml'"):
        found.write(tmp_path / "a.csv", "xml")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        found.write(tmp_path / "nowhere" / "a.csv")
    with pytest.raises(IsADirectoryError):
        found.write(tmp_path, "csv")
    with pytest.raises(TypeError, match="binary"):
        found.write(io.StringIO(), "parquet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("extension", [*EXTENSIONS, "csv.gz"])
def test_a_failed_write_leaves_the_old_file(extension, error, tmp_path, tune):
    class Unprintable:
        def __repr__(self):
            if path.exists():
                raise error
            return "label"

    path = tmp_path / f"out.{extension}"
    tune(RESULT_ROWS_AT_ONCE=1)
    found = ufim.evaluate([[1, "a", (label := Unprintable(),)]], [[1], ["a"], [(label,)]])
    path.write_text("old")
    with pytest.raises(error):
        found.write(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(0o640)
    link.symlink_to(path)
    everything("ab").write(link)
    assert link.is_symlink()
    assert len(read_back(path)) == 3
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix_only
def test_a_named_pipe_is_written_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    rows = []
    reader = threading.Thread(target=lambda: rows.extend(read_back(pipe)), daemon=True)
    reader.start()
    everything("ab").write(pipe)
    reader.join(10)
    assert len(rows) == 3
    assert pipe.is_fifo()


def test_output_imports_only_what_it_needs(tmp_path):
    script = f"""
import sys, ufim
found = ufim.mine([["a", "b"], ["a"]], min_count=1)
repr(found), repr(ufim.association_rules(found))
assert not {{"pyarrow", "tqdm", "matplotlib"}} & sys.modules.keys()
for extension in {EXTENSIONS}:
    found.write(sys.argv[1] + "." + extension)
assert not {{"pandas", "polars"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=True)
