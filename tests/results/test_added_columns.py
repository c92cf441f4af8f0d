import csv
import io
import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from handmade import AWKWARD_LABELS, everything

import ufim
from ufim._results.heading import Heading

ADDED = ["p_value", "true_count", "held", "group"]


@pytest.fixture(params=["itemsets", "rules"])
def result(request):
    found = everything("abcde")
    plain = found if request.param == "itemsets" else ufim.association_rules(found, 0)
    n = len(plain)
    columns = {
        "p_value": np.where(np.arange(n) % 4, 1e-30 * np.arange(n), np.nan),
        "true_count": np.arange(n),
        "held": np.arange(n) % 3 == 0,
        "group": np.resize(["plain", *AWKWARD_LABELS], n),
    }
    return plain._with(columns)


def test_rows_unpack_as_before_and_have_every_column(result):
    row = result[3]
    assert len(row) == (5 if isinstance(result, ufim.Itemsets) else 14)
    assert [getattr(row, name) for name in ADDED] == [1e-30 * 3, 3, True, AWKWARD_LABELS[2]]
    assert [type(getattr(row, name)) for name in ADDED] == [float, int, bool, str]
    assert [row.support for row in result] == result.support.tolist()
    assert list(row._asdict())[-4:] == ADDED
    assert repr(row).endswith("true_count=3, held=True, group='-1')")
    assert pickle.loads(pickle.dumps(row))._asdict() == row._asdict()


def test_selection_sorting_and_pickles_keep_them(result):
    assert result[result.held].true_count.tolist() == list(range(0, len(result), 3))
    assert result["group"] is result.group
    assert pickle.loads(pickle.dumps(result[::-2])).group.tolist() == result.group[::-2].tolist()
    for descending in (False, True):
        for name in ADDED[1:]:
            order = sorted(range(len(result)), key=result[name].__getitem__, reverse=descending)
            assert result.sort_by(name, descending=descending).true_count.tolist() == order
        assert math.isnan(result.sort_by("p_value", descending=descending)[-1].p_value)


def test_frames(result, tmp_path):
    result.write(tmp_path / "a.parquet")
    expected = pd.DataFrame({name: result[name] for name in ADDED})
    for table in (result, result.to_arrow(), pq.read_table(tmp_path / "a.parquet")):
        # Older pyarrow does not give text the type that pandas 3 does.
        frame = table.to_pandas().astype({"group": expected["group"].dtype})
        pd.testing.assert_frame_equal(frame.iloc[:, -4:], expected)
    assert result[:0].to_arrow().schema == result.to_arrow().schema


def written(result, format):
    result.write(text := io.StringIO(), format)
    return text.getvalue()


def test_json_has_null_for_nan(result):
    rows = list(map(json.loads, written(result, "jsonl").splitlines()))
    assert [rows[0][name] for name in ADDED] == [None, 0, True, "plain"]
    assert [row["group"] for row in rows] == result.group.tolist()


def test_csv_text_is_plain_or_json(result):
    text = written(result, "csv")
    cells = [row["group"] for row in csv.DictReader(text.splitlines())]
    assert cells[0] == "plain"
    assert all(cell[0] == '"' or cell[0].isalpha() for cell in cells)
    assert [json.loads(c) if c[0] == '"' else c for c in cells] == result.group.tolist()
    for frame in (pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode())):
        assert frame["group"].to_list() == cells
        for name in ADDED[:3]:
            np.testing.assert_allclose(frame[name].to_numpy(), result[name], 1e-15)
            assert frame[name].to_numpy().dtype == result[name].dtype


def test_text_stays_text_on_screen(result):
    for text in (repr(result), written(result, "table"), written(result, "spmf")):
        assert all(line.isprintable() for line in text.split("\n"))
        assert "plain" in text
    assert "&lt;b&gt;" in result._repr_html_()


def test_a_heading_follows_a_selection(result):
    heading = Heading("odd one", ("alpha",), ("Mind.",), ("held",), ("held", "They held"))
    lines = repr(result._with(None, {"alpha": 0.05}, heading)[:4]).splitlines()
    assert lines[0].startswith("4 odd ones in 12 transactions (alpha=0.05, ")
    assert lines[0].endswith("exact). They held 2 of 4 (50%). Mind.")
    assert lines[1:3] == [" held", " True"]


def test_an_added_column_replaces_a_rules_own():
    rules = ufim.association_rules(everything("ab"), 0)
    changed = rules._with({"leverage": np.array([7.0, 8.0])})
    assert changed[1].leverage == changed.to_pandas()["leverage"][1] == 8
    assert list(changed.to_pandas()) == list(rules.to_pandas())
    assert changed.zhangs_metric.tolist() == rules.zhangs_metric.tolist()
