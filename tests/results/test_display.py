"""What people see of extreme values, and what other libraries get of a result."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ufim

LONG = "start" + "x" * 20_000 + "end"


def written(result, format, **options):
    result.write(text := io.StringIO(), format, **options)
    return text.getvalue()


@pytest.fixture(scope="module")
def rules():
    return ufim.association_rules(ufim.mine([["a", "b"]] * 2000 + [["c"]] * 2000, 0.1))


@pytest.fixture(scope="module")
def contrasted(rules):
    return ufim.contrast(rules.source, np.arange(4000) < 2000)


def test_a_p_value_that_underflows_is_shown_as_a_bound(rules, contrasted):
    for result in (ufim.significance(rules), contrasted):
        assert result.p_value[0] == 0
        for text in (repr(result), written(result, "table"), repr(result[0])):
            assert "<1e-300" in text
        assert "&lt;1e-300" in result._repr_html_()
        assert json.loads(written(result[:1], "jsonl"))["p_value"] == 0


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_no_conversion_drops_columns_in_silence(rules, contrasted, convert):
    for result in (contrasted, contrasted[:0], ufim.significance(rules)):
        with pytest.raises(TypeError, match="to_pandas"):
            convert(result)
        assert set(result.columns) < set(result.to_pandas())


def test_a_long_label_is_shortened_on_screen_and_whole_in_files():
    db = ufim.Database([[LONG, "b"]] * 30 + [["c"]] * 30)
    found = ufim.mine(db, 0.1, include=[LONG])
    rules = ufim.association_rules(found, antecedents=[LONG])
    by_group = ufim.contrast(db, [LONG] * 30 + ["other"] * 30)
    nothing = ufim.mine([[LONG], []], 1.0)
    for result in (found, rules, by_group, nothing):
        for text in (repr(result), result._repr_html_()):
            assert len(text) < 4000
            assert "xxend" in text
    for part in (found[0], rules[0], by_group[0], found.itemsets, rules.antecedents):
        assert len(repr(part)) < 1000
    assert LONG in written(found, "csv")
    assert LONG in written(found, "table")


def test_only_the_named_columns_are_written(rules):
    names = ["antecedents", "consequents", "lift", "antecedent_support"]
    assert written(rules[:1], "csv", columns=names).splitlines() == [
        ",".join(names),
        '"[""b""]","[""a""]",2.0,0.5',
    ]
    assert written(rules[:1], "jsonl", columns="lift") == '{"lift":2.0}\n'
    assert written(rules[:1], "spmf", columns=names[:3]) == "b ==> a #LIFT: 2.0\n"
    assert written(rules[:1], "table", columns=["lift"]).split() == ["lift", "2.0000"]
    rules.write(file := io.BytesIO(), "parquet", columns=names[::-1])
    assert pq.read_table(file).column_names == names[::-1]


@pytest.mark.parametrize(
    ("format", "columns", "message"),
    [
        ("csv", ["lfit"], "no column 'lfit'; choose from"),
        ("csv", [], "at least one column"),
        ("jsonl", ["lift", "lift"], "none twice"),
        ("spmf", ["consequents", "antecedents"], "must start with antecedents and consequents"),
    ],
)
def test_a_bad_choice_of_columns_is_named(rules, format, columns, message):
    with pytest.raises(ValueError, match=message):
        written(rules, format, columns=columns)
