"""Tables without a plain shape: the error offers the right reading, and all its advice works."""

import ast
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from contents import contents

import ufim
from ufim import Database, UnclearLayout
from ufim.cli import main

CASES = Path(__file__).with_name("cases")

# For each file: the number of transactions, and the expected supports of some items.
ASKED = {
    "blankcell.csv": (6, {"colour=red": 3, "size=small": 3, "ripe=late": 3}),
    "keyname.csv": (6, {"wren": 3, "jay": 2, "owl": 2}),
    "countcol.csv": (4, {"tea": 4, "jam": 2, "bun": 2}),
    "transposed.csv": (5, {"wren": 3, "jay": 3, "owl": 4}),
    "topk.csv": (4, {"cat": 2.1, "dog": 0.7, "fox": 0.85}),
    "unitmeta.csv": (4, {"owl": 2.3, "frog": 2.1}),
    "abundance.csv": (4, {"wren": 3, "jay": 2, "owl": 3}),
    "offers.tsv": (3, {"TP53": 3, "KRAS": 2, "EGFR": 1}),
    "slots.csv": (4, {"E119": 3, "I10": 3, "J449": 2}),
    "mixed.csv": (6, {"town=x": 3, "sex=f": 3, "wrong=1": 2, "age<38": 1}),
    "twohead.csv": (4, {"Apples": 3, "Pears": 2, "Plums": 2}),
    "quotedid.csv": (5, {"tea": 4, "jam": 4, "bun": 2}),
    "nestedjson.json": (3, {"1": 1.6, "2": 0.4}),
}
PLAIN = {
    "listcell.csv": (4, {7: 4, 4: 3, 9: 3, 2: 2}),
    "needless.csv": (3, {"cat": 2, "dog": 2, "fox": 1}),
}
N_ITEMS = {"blankcell.csv": 9, "countcol.csv": 3, "unitmeta.csv": 2, "slots.csv": 3, "topk.csv": 3}
N_ITEMS |= {"quotedid.csv": 3}


def is_right(db, name):
    n, supports = (ASKED | PLAIN)[name]
    if len(db) != n or db.n_items != N_ITEMS.get(name, db.n_items):
        return False
    found = {item: db.probabilities([item]).sum() for item in supports if item in db.items}
    return found == pytest.approx(supports)


def error_of(function, *arguments, kind=UnclearLayout, **options):
    with pytest.raises(kind) as caught:
        function(*arguments, **options)
    return caught.value


def typed_options(error):
    """The options as a person would copy them from the message."""
    lines = [line for line in str(error).splitlines() if line.startswith("  if ")]
    return [eval(f"dict({re.search(r': ([a-z_]+=.*)', line)[1]})") for line in lines]


@pytest.mark.parametrize("name", PLAIN)
def test_there_is_no_question_where_one_reading_makes_sense(name):
    assert is_right(ufim.read(CASES / name), name)
    assert is_right(Database(pd.read_csv(CASES / name)), name)


@pytest.mark.parametrize("name", ASKED)
def test_every_reading_works_and_the_first_is_right(name):
    error = error_of(ufim.read, CASES / name)
    assert 1 <= len(error.readings) <= 3
    assert typed_options(error) == [reading.options for reading in error.readings]
    databases = [ufim.read(CASES / name, **options) for options in typed_options(error)]
    assert is_right(databases[0], name)
    assert "percentages" not in error.doubt
    for db in databases:
        assert db.n_items > 1
        stored = json.loads(json.dumps(db.layout.options))
        again = ufim.read(CASES / name, missing=db.layout.missing, **stored)
        assert (again.items, contents(again)) == (db.items, contents(db))


@pytest.mark.parametrize("name", ASKED)
def test_every_command_works(name, capsys):
    readings = error_of(ufim.read, CASES / name).readings
    assert main(["mine", str(CASES / name), "--min-count", "1", "--tau", "0.01", "--count"]) == 1
    commands = re.findall(r": ufim (mine .*)", capsys.readouterr().err)
    for command, (_, options) in zip(commands, readings, strict=True):
        assert main(shlex.split(command)) == 0
        db, printed = ufim.read(CASES / name, **options), capsys.readouterr()
        assert int(printed.out) == ufim.count(db, min_count=1, tau=0.01)
        assert f"{db.layout.summary()}: {len(db)} transactions" in printed.err
    assert main([*shlex.split(commands[0]), "--quiet"]) == 0
    assert not capsys.readouterr().err


@pytest.mark.parametrize("name", sorted(ASKED.keys() - {"twohead.csv", "quotedid.csv"}))
def test_a_frame_is_read_or_asked_about_alike(name):
    text = (CASES / name).read_text()
    data = (
        json.loads(text)
        if "json" in name
        else pd.read_csv(CASES / name, sep="\t" if "tsv" in name else ",")
    )
    if name == "countcol.csv":
        assert is_right(Database(data), name)
    else:
        offered = typed_options(error_of(Database, data))
        first, *_ = [Database(data, **options) for options in offered]
        assert is_right(first, name)


def test_the_profile_describes_the_columns():
    error = error_of(ufim.read, CASES / "mixed.csv")
    assert error.profile[:3] == [
        "The table has 6 rows, and these columns:",
        "  'age'    integers, 6 distinct, such as '23'",
        "  'town'   text, 3 distinct, such as 'x'",
    ]
    assert str(error).endswith("\n".join(error.profile))
    assert not any("transaction" in options for _, options in error.readings)


def run_advice(path):
    """Run the code that the error shows in backticks, and return the last value."""
    *steps, last = re.findall("`([^`]*)`", str(error_of(ufim.read, path, kind=ValueError)))
    names = {"path": path, "pandas": pd, "scipy": scipy, "ufim": ufim}
    names["open"] = lambda path: io.StringIO(path.read_text())
    exec("\n".join(steps), names)
    return eval(last, names)


def test_the_code_for_a_foreign_format_works(tmp_path):
    db = run_advice(CASES / "arff.arff")
    assert (len(db), db.items, len(db.data)) == (4, ("bun=t", "jam=t", "tea=t"), 8)
    assert list(map(sorted, contents(run_advice(CASES / "utility.txt")))) == [
        ["1", "2", "3"],
        ["1", "3"],
        ["2", "3"],
    ]
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(np.array([[3, 0, 1], [0, 2, 0]])))
    assert contents(run_advice(tmp_path / "m.mtx")) == [{0: 1, 2: 1}, {1: 1}]


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("a,b\n.5,\n.2,.1\n", {}),
        ("tid,item,p\n1,a,.5\n1,a,.2\n", {}),
        ("tid,item,p\n1,a,\n2,a,.2\n", {}),
        ("tid,item,p\n1,a,3\n2,a,0\n", {}),
        ("a:0.5 b:NaN\nb:0.2\n", {}),
        ("x,y\nred,\nblue,big\n", {"format": "categorical"}),
        ("x,y\n1,\n2,5\n3,7\n", {"bins": [2, 6]}),
    ],
)
def test_the_options_in_other_errors_work(text, given):
    message = str(error_of(ufim.read, io.StringIO(text), kind=ValueError, **given))
    advice = re.findall(r'(\w+)=("\w+")', message)
    assert len(advice) == 2
    for name, value in advice:
        assert len(ufim.read(io.StringIO(text), **given, **{name: ast.literal_eval(value)}))


@pytest.mark.parametrize("cell", ["##ing", "# 2 pencil"])
def test_a_row_that_looks_like_a_comment_is_asked_about(cell):
    text = f"item,order\na,1\n{cell},1\nb,2\n# the end\n"
    as_rows, as_comments = typed_options(error_of(ufim.read, io.StringIO(text)))
    assert contents(ufim.read(io.StringIO(text), **as_rows)) == [{"a": 1, cell: 1}, {"b": 1}]
    assert contents(ufim.read(io.StringIO(text), **as_comments)) == [{"a": 1}, {"b": 1}]


def test_quotes_may_follow_a_space():
    db = ufim.read(io.StringIO('tid, item, p\n1, "a", 0.5\n1, "b, c", "0.25"\n'))
    assert contents(db) == [{"a": 0.5, "b, c": 0.25}]
