"""The options that say how a table is laid out: for frames, files, the command and partitions."""

import io
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from contents import contents
from scipy.special import expit

import ufim
from ufim import Database, UnclearLayout
from ufim.cli import main

PEOPLE = {"age": [23, 67, 45, 71, 30, 64], "job": list("abcabb"), "owl": [0.5, 0, 0, 1, 0, 0.25]}
TOP_2 = {"l1": ["a", "b"], "p1": [0.5, 0.75], "l2": ["b", None], "p2": [0.25, None]}
TOP_2_ROWS = [{"a": 0.5, "b": 0.25}, {"b": 0.75}]

# Columns, options, the same as flags, and the transactions.
OPTIONS = {
    "transpose": (
        {"bird": ["wren", "jay"], "x": [0.5, 0], "y": [1, 0.25], "z": [0, 0]},
        {"transpose": True},
        "--transpose",
        [{"wren": 0.5}, {"wren": 1, "jay": 0.25}, {}],
    ),
    "transposed counts": (
        {"otu": [7, 9], "family": ["f", "f"], "x": [3, 0], "y": [1, 20]},
        {"transpose": True, "values": "presence", "item": "otu"},
        "--transpose --values presence --item otu",
        [{7: 1}, {7: 1, 9: 1}],
    ),
    "presence": (
        {"site": ["s", "t"], "a": [3, 0], "b": [0.5, 12]},
        {"values": "presence"},
        "--values presence",
        [{"a": 1, "b": 1}, {"b": 1}],
    ),
    "presence in a long table": (
        {"site": ["s", "s", "t"], "species": list("aba"), "count": [3, 0, 7]},
        {"values": "presence"},
        "--values presence",
        [{"a": 1}, {"a": 1}],
    ),
    "marks": (
        {"id": [5, 6, 7], "a": ["x", None, "x"], "b": [None, "x", "x"]},
        {"values": "presence"},
        "--values presence",
        [{"a": 1}, {"b": 1}, {"a": 1, "b": 1}],
    ),
    "logits": (
        {"a": [0.0, -2.5], "b": [800, -800]},
        {"values": "logits"},
        "--values logits",
        [{"a": 0.5, "b": 1}, {"a": expit(-2.5)}],
    ),
    "logits in pairs": (
        TOP_2,
        {"item": "l?", "probability": "p?", "values": "logits"},
        "--item l? --probability p? --values logits",
        [{"a": expit(0.5), "b": expit(0.25)}, {"b": expit(0.75)}],
    ),
    "pairs": (
        TOP_2,
        {"item": ["l1", "l2"], "probability": ["p1", "p2"]},
        "--item l1 l2 --probability p1 p2",
        TOP_2_ROWS,
    ),
    "patterns": (
        {"sex": ["f", "m"], "DX1": ["a", "b"], "DX2": ["b", None]},
        {"item": "dx*"},
        "--item dx*",
        [{"a": 1, "b": 1}, {"b": 1}],
    ),
    "a name that is like a pattern": (
        {"a*": [0.5, 0.5], "ab": [1, 0.25], "x1": [5, 6], "x2": [7, 7]},
        {"ignore": ["a*", "x*"]},
        "--ignore a* x*",
        [{"ab": 1}, {"ab": 0.25}],
    ),
    "lists in cells": (
        {"id": [4, 5], "labels": ["['a', 'b']", "['b']"], "scores": ["[0.5, 0.25]", "[0.75]"]},
        {},
        "",
        TOP_2_ROWS,
    ),
    "bins": (
        PEOPLE,
        {"bins": {"age": [30, 65]}},
        "--bins age=30,65",
        [
            {"age<30": 1, "job=a": 1, "owl": 0.5},
            {"age>=65": 1, "job=b": 1},
            {"30<=age<65": 1, "job=c": 1},
            {"age>=65": 1, "job=a": 1, "owl": 1},
            {"30<=age<65": 1, "job=b": 1},
            {"30<=age<65": 1, "job=b": 1, "owl": 0.25},
        ],
    ),
    "categories": (
        {"tea": list("YNY"), "jam": list("NNY")},
        {"categories": ["Y"]},
        "--categories Y",
        [{"tea=Y": 1}, {}, {"tea=Y": 1, "jam=Y": 1}],
    ),
    "conditions": (
        {"age": [20, 30, None, 40], "job": ["a", "b", "c", None]},
        {"format": "conditions", "bins": {"age": [30]}},
        "--format conditions --bins age=30,",
        [
            dict.fromkeys(names, 1)
            for names in (
                ["age<=30", "job=a", "job!=b", "job!=c"],
                ["age<=30", "job=b", "job!=a", "job!=c"],
                ["age is missing", "job=c", "job!=a", "job!=b"],
                ["age>30", "job is missing"],
            )
        ],
    ),
    "unknown": (
        {"id": [5, 6, 7], "a": [1, None, 0.5], "b": [None, 0, 1]},
        {"missing": "unknown"},
        "--missing unknown",
        [{"a": 1, "b": 0.5}, {"a": 0.75}, {"a": 0.5, "b": 1}],
    ),
    "unknown in a long table": (
        {"tid": [1, 2, 3], "item": list("aab"), "p": [0.5, None, 1]},
        {"missing": "unknown"},
        "--missing unknown",
        [{"a": 0.5}, {"a": 0.25}, {"b": 1}],
    ),
    "unknown categories": (
        {"id": [5, 6, 7, 8, 9], "job": ["a", None, "b", "b", "b"]},
        {"format": "categorical", "missing": "unknown"},
        "--format categorical --missing unknown",
        [{"job=a": 1}, {"job=a": 0.25, "job=b": 0.75}, *[{"job=b": 1}] * 3],
    ),
}
ONLY_IN_MEMORY = {
    **dict.fromkeys(("transpose", "transposed counts"), "ufim.read"),
    **dict.fromkeys((name for name in OPTIONS if "unknown" in name), "fillna"),
    "conditions": "layout.options",
}


def read(columns, **options):
    return ufim.read(io.StringIO(pd.DataFrame(columns).to_csv(index=False)), **options)


def stored(db):
    return dict(missing=db.layout.missing, **json.loads(json.dumps(db.layout.options)))


@pytest.mark.parametrize(("columns", "options", "flags", "rows"), OPTIONS.values(), ids=OPTIONS)
def test_frames_files_and_the_command_agree(columns, options, flags, rows, tmp_path, capsys):
    frame, expected = pd.DataFrame(columns), list(map(pytest.approx, rows))
    polars = pl.DataFrame(columns, strict=False)
    for db in (Database(frame, **options), Database(polars, **options), read(columns, **options)):
        assert contents(db) == expected
        assert contents(Database(frame, **stored(db))) == expected
        assert contents(read(columns, **stored(db))) == expected
        assert hash(pickle.loads(pickle.dumps(db)).layout) == hash(db.layout)
    assert frame.equals(pd.DataFrame(columns))
    frame.to_csv(tmp_path / "t.csv", index=False)
    question = ["--min-count", "0.3", "--measure", "expected", "--count"]
    assert main(["mine", str(tmp_path / "t.csv"), *question, *flags.split()]) == 0
    assert int(capsys.readouterr().out) == ufim.count(db, min_count=0.3, measure="expected")


@pytest.mark.parametrize("name", OPTIONS)
def test_partitions_agree_or_say_what_to_give(name):
    columns, options, _, _ = OPTIONS[name]
    frame = pd.DataFrame(columns)
    db, parts = Database(frame, **options), dd.from_pandas(frame, 1 if name == "marks" else 2)
    if name in ONLY_IN_MEMORY:
        with pytest.raises(ValueError, match=ONLY_IN_MEMORY[name]):
            ufim.dask.Partitions(parts, **options)
        if name != "conditions":
            return
        options = db.layout.options
    question = {"min_count": 0.3, "measure": "expected"}
    found = ufim.dask.mine(parts, **question, **options)
    assert list(found) == list(ufim.mine(db, **question))


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": random.integers(18, 90, 500),
            "height": random.normal(170, 9, 500),
            "gain": random.integers(1, 99, 500) * (random.random(500) < 0.05),
            "job": random.choice(list("abcd"), 500),
            "sex": random.choice(list("fm"), 500),
        }
    )


def test_every_item_holds_in_the_rows_that_its_name_says(people):
    for options in ({"format": "conditions"}, {"bins": 4}):
        db = Database(people, **options)
        assert {"height", "gain", "job", "sex"} < {*db.layout.options["item"]}
        for item in db.items:
            query = item.replace("job=", "job==").replace("sex=", "sex==")
            holds = people.eval(query, resolvers=[{letter: letter for letter in "abcdfm"}])
            assert db.probabilities([item]).tolist() == holds.tolist()
            assert 0 < holds.sum() < 500


def test_a_number_of_bins_means_quantiles(people):
    db = Database(people, bins=4)
    heights = next(group for group in db.exclusive if "height" in group[0])
    assert [db.probabilities([item]).sum() for item in heights] == [125] * 4
    assert max(map(len, heights)) < len("166.123<=height<170.123")
    deciles = Database(people, format="conditions").layout.options["bins"]["height"]
    assert [(people.height <= cut).sum() for cut in deciles] == list(range(50, 500, 50))


def test_names_that_all_differ_are_ids_beside_bins(people):
    db = Database(people.assign(who=list(map("p{}".format, range(500)))), bins=4)
    assert (db.items, db.transaction_ids[7]) == (Database(people, bins=4).items, "p7")


def test_many_numbers_ask_for_bins(people):
    with pytest.raises(UnclearLayout, match="'age' has over 12 different numbers") as caught:
        Database(people, format="categorical")
    assert [options for _, options in caught.value.readings] == [{"bins": 5}, {"bins": False}]
    assert "age=18" in Database(people, format="categorical", bins=False).items


@pytest.mark.parametrize("options", [{"format": "conditions"}, {"bins": 3}, {"bins": 3, "sd": 2}])
def test_new_rows_get_the_same_items(people, options):
    db = Database(people.assign(outcome=1), ignore="outcome", **options)
    new = people[:3].assign(job=["a", "new", "a"])
    for again in (Database(new, **stored(db)), read(new, **stored(db))):
        assert (again.items, again.exclusive) == (db.items, db.exclusive)
        assert again.probabilities(["job=a"]).tolist() == [1, 0, 1]
        assert (
            again.probabilities(db.items[1]).tolist() == db.probabilities(db.items[1])[:3].tolist()
        )


def test_measurements_give_new_rows_the_same_items(people):
    db = Database.from_measurements(people, {"height": 3}, 2)
    again = Database(people[:5], **stored(db))
    assert (again.items, contents(again)) == (db.items, contents(db[:5]))


def test_a_shared_outage_is_no_association():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(4000, 2)), columns=["t", "u"])
    frame[random.random(4000) < 0.15] = np.nan
    with pytest.raises(ValueError, match=r'missing="absent".*missing="unknown"'):
        Database.from_measurements(frame, [0], 0.1)
    assert len(ufim.surprising(Database.from_measurements(frame, [0], 0.1, missing="absent"))) == 4
    for sd in (0, 0.1):
        assert not len(
            ufim.surprising(Database.from_measurements(frame, [0], sd, missing="unknown"))
        )
    assert not len(ufim.surprising(Database(frame, bins=[0], missing="unknown")))


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("[7, 4]", [7, 4]),
        ("[ 7  4]", [7, 4]),
        ("['a b' 'c']", ["a b", "c"]),
        ('["a, b", "it\'s"]', ["a, b", "it's"]),
        ("[rye bread, tea]", ["rye bread", "tea"]),
        ("frozenset({'a', 'b'})", ["a", "b"]),
        ("[np.str_('a'), np.str_('b')]", ["a", "b"]),
        ("[('a', 0.5), ('b', 1.0)]", {"a": 0.5, "b": 1}),
        ("{'a': 0.5, 'b': 1.0}", {"a": 0.5, "b": 1}),
        ("[{'label': 'a', 'score': 0.5}]", {"a": 0.5}),
    ],
)
def test_the_ways_to_write_a_list(cell, items):
    expected = items if isinstance(items, dict) else dict.fromkeys(items, 1)
    assert contents(read({"id": [5, 6], "found": [cell, "[]"]})) == [expected, {}]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"id": [5, 6], "found": ["[1 2]", "[1 2 ... 8 9]"]}, {}, "line 3, .* not a whole list"),
        (TOP_2, {"item": "l*", "probability": "p1"}, "a column of probabilities for each"),
        (TOP_2, {"item": "x*"}, "must name exactly one of the columns"),
        ({"a": [3, -9], "b": [1, 0]}, {"values": "presence"}, "line 3, item 'a': -9"),
        ({"k": ["a", "b"], "x": [0.5, None]}, {"transpose": True}, "column 'x', item 'b'.*missing"),
        (PEOPLE, {"format": "long", "transpose": True}, "turns a wide table round"),
        (PEOPLE, {"format": "wide", "bins": 3}, 'need format="categorical"'),
        (PEOPLE, {"bins": {"job": 3}}, "line 2, column 'job': 'a' is not a number"),
        (PEOPLE, {"format": "conditions", "missing": "unknown"}, "conditions are certain"),
        (PEOPLE, {"values": "odds"}, "values must be one of"),
    ],
)
def test_what_does_not_fit_is_named(columns, options, message):
    with pytest.raises(ValueError, match=message):
        read(columns, **options)


def test_a_slip_does_not_turn_numbers_into_categories():
    columns = {"x": ["#REF!", *map(str, range(20))], "y": range(21), "z": ["1.0", "2.0", "1.0"] * 7}
    with pytest.raises(UnclearLayout, match="line 2, column 'x': '#REF!' is not") as caught:
        read(columns, bins=2)
    ((_, options),) = caught.value.readings
    assert options == {"bins": {"*": 2, "x": False}}
    assert {"x=#REF!", "y<10", "z=1"} < {*read(columns, **options).items}


def test_a_word_in_brackets_is_a_name():
    assert read({"tid": [1, 1], "item": ["[CLS]", "[SEP]"]}).items == ("[CLS]", "[SEP]")


def test_the_table_of_all_transactions_brings_its_metadata(tmp_path, capsys):
    heard = pd.DataFrame({"file": ["c", "a", "a"], "species": ["owl", "owl", "jay"]})
    files = pd.DataFrame({"site": ["N", "S", "S"], "file": ["a", "b", "c"]})
    for given in (files, files.set_index("file"), pl.from_pandas(files)):
        db = Database(heard, transactions=given)
        assert contents(db) == [{"owl": 1, "jay": 1}, {}, {"owl": 1}]
        assert (db.transaction_ids.tolist(), db.metadata.to_pydict()) == (
            ["a", "b", "c"],
            {"site": ["N", "S", "S"]},
        )
    heard.to_csv(tmp_path / "heard.csv", index=False)
    files.to_csv(tmp_path / "files.csv", index=False)
    flags = ["--transactions", str(tmp_path / "files.csv"), "--strata", "site"]
    assert main(["surprising", str(tmp_path / "heard.csv"), *flags]) == 0
    assert "3 transactions" in capsys.readouterr().err
