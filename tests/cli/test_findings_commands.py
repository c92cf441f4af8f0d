import inspect
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ufim
from ufim.cli import build_parser, main, options
from ufim.cli.messages import with_flags


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside "data.csv", where a goes with b, and c with the site."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    site, a = random.integers(2, 4, 400), random.random(400) < 0.4
    b, c, d = (random.random(400) < p for p in (0.1 + 0.8 * a, site * 0.8 - 1.5, site * 0.8 - 1.5))
    frame = pd.DataFrame({"a": a, "b": b, "c": c * 0.9, "d": d, "site": site}).astype(float)
    frame.assign(kind=np.where(b, "odd", "=even")).rename_axis("id").to_csv("data.csv")

    def run(command):
        status, printed = main(shlex.split(command)), capsys.readouterr()
        return status, printed.out, re.sub("^The data was read as .*\n", "", printed.err)

    return run


def as_csv(result):
    result.write(text := io.StringIO())
    return text.getvalue()


def database():
    return ufim.read("data.csv", ignore=["site", "kind"])


READING = "data.csv --ignore site kind"


@pytest.mark.parametrize("name", ["surprising", "contrast"])
def test_options_mirror_the_library(name):
    parameters = set(inspect.signature(getattr(ufim, name)).parameters)
    assert set(getattr(options, name.upper())) == parameters - {"data", "db", "progress"}


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (f"surprising {READING}", {}),
        ("surprising data.csv --ignore kind --strata site", {"strata": ["site"]}),
        (f"surprising {READING} --rank-by lift --min-count 9 --alpha 1 --top-k 3 --max-len none",
         {"rank_by": "lift", "min_count": 9, "alpha": 1, "top_k": 3, "max_len": None}),
        (f"surprising {READING} --clusters none --max-len auto", {"clusters": False}),
        (f"surprising {READING} --alternative less --alpha 1", {"alternative": "less", "alpha": 1}),
        (f"contrast {READING} --outcome b", {"outcome": "b"}),
        (f"contrast {READING} --outcome b --no-distinct --alpha 1",
         {"outcome": "b", "distinct": False, "alpha": 1}),
        ("contrast data.csv --ignore site --outcome kind --exclude b",
         {"outcome": "kind", "exclude": ["b"]}),
    ],
)  # fmt: skip
def test_findings_are_the_librarys(run, command, arguments):
    found = getattr(ufim, command.split()[0])(database(), **arguments)
    assert len(found)
    assert run(command) == (0, as_csv(found), "")


def test_an_outcome_among_categorical_columns(run):
    Path("k.csv").write_text("cap,class\n" + "red,bad\nwhite,good\n" * 30)
    found = pd.read_csv(io.StringIO(run("contrast k.csv --format categorical --outcome class")[1]))
    assert found[["itemsets", "group"]].to_numpy().tolist() == [
        ['["cap=red"]', "bad"],
        ['["cap=white"]', "good"],
    ]


def test_a_column_of_clusters_is_no_item(run):
    pd.read_csv("data.csv").assign(week=lambda frame: frame.id // 10).to_csv("w.csv", index=False)
    found = ufim.surprising(ufim.read("w.csv", ignore=["site", "kind", "week"]), clusters="week")
    assert found.parameters["n_clusters"] == 40
    assert run("surprising w.csv --ignore site kind --clusters week") == (0, as_csv(found), "")


def test_a_raw_table_is_contrasted_and_tested_again_with_the_same_cuts(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(18, 80, 900), "job": random.choice([*"xyz"], 900)})
    loss = random.normal(5 + 3 * (table.age > 60))
    table.assign(loss=loss)[:600].to_csv("old.csv", index=False)
    table.assign(loss=loss)[600:].to_csv("new.csv", index=False)
    found = ufim.contrast(table[:600], loss[:600])
    assert run("contrast old.csv --outcome loss -o found.parquet")[0] == 0
    assert ufim.load("found.parquet").mean == pytest.approx(found.mean)
    again = pd.read_csv(io.StringIO(run("evaluate found.parquet new.csv")[1]))
    expected = ufim.evaluate(table[600:], found, outcome=loss[600:])
    assert again["mean"].tolist() == pytest.approx(expected.mean.tolist())
    assert again["p_value"][0] < 1e-6


def test_a_saved_result_is_estimated_within_its_strata(run):
    labels = pd.read_csv("data.csv").sample(100, random_state=0).round()
    labels.to_csv("labels.csv", index=False)  # with the site, which is no item
    labels.drop(columns=["id", "site", "kind"]).to_csv("bare.csv", index=False)
    run("surprising data.csv --ignore kind --strata site -o found.parquet")
    found = ufim.evaluate(database(), ufim.surprising(database(), strata="site"))
    expected = as_csv(ufim.estimate(found, labels[["id", *"abcd"]], level=0.8))
    command = "estimate found.parquet data.csv --level 0.8 --truth"
    assert run(f"{command} labels.csv") == (0, expected, "")
    assert "--rows" in run(f"{command} bare.csv")[2]
    assert run(f"{command} bare.csv --rows {' '.join(map(str, labels.id))}") == (0, expected, "")
    assert "would overwrite" in run(f"{command} labels.csv -o labels.csv")[2]


def test_saved_rules_predict(run):
    Path("old.txt").write_text("=a b\n" * 3 + "=a\n")
    Path("new.txt").write_text("z\n=a z\n")
    run("rules old.txt --min-count 2 --min-confidence 0.5 -o rules.parquet")
    status, out, _ = run("predict rules.parquet new.txt -k 1 --output-format jsonl")
    assert status == 0
    assert list(json.loads(out).values()) == [1, 1, "b", 0.75, ["=a"]]
    assert run("predict rules.parquet old.txt -o out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet").position.tolist() == [3]
    Path("none.txt").write_text("z y\n")
    assert run("predict rules.parquet none.txt")[:2] == (0, "position,id,item,score,antecedents\n")
    run("mine old.txt --top-k 1 -o sets.parquet")
    assert "holds itemsets" in run("predict sets.parquet new.txt")[2]


def test_a_new_file_may_lack_the_ids_and_the_column_to_predict(run):
    Path("old.csv").write_text("id,job,left\n1,cook,no\n2,cook,no\n3,clerk,yes\n4,,yes\n")
    reading = "--format categorical --missing unknown"
    wanted = "--min-count 1 --min-confidence 0.6 --consequents left=no"
    run(f"rules old.csv {reading} {wanted} -o rules.parquet")
    Path("new.csv").write_text("note,job\nfirst,clerk\nsecond,cook\n")
    table = pd.read_csv(io.StringIO(run("predict rules.parquet new.csv")[1]))
    assert table[["position", "item"]].to_numpy().tolist() == [[1, "left=no"]]
    Path("new.csv").write_text("id,job\n1,NA\n")
    assert "the value is missing" in run("predict rules.parquet new.csv")[2]


def test_a_new_file_gets_the_same_values_and_duplicates(run):
    np.save("logits.npy", np.zeros((4, 1)))
    Path("long.csv").write_text("image,label,confidence\n1,cat,0.5\n1,cat,0.2\n")
    for name, how in (("logits.npy", "--values logits"), ("long.csv", "--duplicates max")):
        run(f"mine {name} {how} --top-k 1 --measure expected -o sets.parquet")
        table = pd.read_csv(io.StringIO(run(f"evaluate sets.parquet {name}")[1]))
        assert table.support.tolist() == [0.5]


def test_the_least_p_value_sorts_first(run):
    out = run(f"surprising {READING} --alpha 1 --sort-by p_value")[1]
    p_values = pd.read_csv(io.StringIO(out))["p_value"].tolist()
    assert p_values == sorted(set(p_values))
    assert len(p_values) > 1


def test_the_options_of_rules(run):
    found = ufim.mine(database(), min_count=30, tau=0.5)
    rules = ufim.association_rules(
        found, 0.6, tau=0.95, antecedents=["a", "c"], consequents=["b"], min_improvement=0.01
    )
    assert len(rules)
    flags = "--rule-tau 0.95 --antecedents a c --consequents b --min-improvement 0.01"
    command = f"rules {READING} --min-count 30 --tau 0.5 --min-confidence 0.6 {flags}"
    assert run(command) == (0, as_csv(rules), "")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"rules {READING} --top-k 9 --rule-tau 90", 2, "--rule-tau: tau is a probability"),
        (f"rules {READING} --top-k 9 --consequents z", 1, "--consequents: unknown item 'z'"),
        (f"rules {READING} --top-k 9 --min-improvement 5", 1, "--min-improvement is"),
        (f"rules {READING} --top-k 9 --min-confidence 1", 0, "The best confidence is 0."),
        (f"rules {READING} --top-k 9 --min-lift 9", 0, "The best lift of"),
        (f"mine {READING} --min-count 300 --min-len 2", 0, "The strongest itemset of length 2"),
        (f"surprising {READING} --rank-by lift", 1, "--min-"),
        (f"surprising {READING} --alpha 5", 1, "--alpha"),
        (f"contrast {READING}", 2, "--outcome"),
        (f"contrast {READING} --outcome nope", 1, "'nope'"),
    ],
)
def test_errors_and_empty_results_are_explained(run, command, status, message):
    result = run(command)
    assert result[0] == status
    assert message in result[2]


def test_standard_error_says_how_the_data_was_read(run, capsys):
    main(shlex.split(f"mine {READING} --top-k 1"))
    assert capsys.readouterr().err == (
        "The data was read as wide, transactions by 'id', ignoring 'site', 'kind': "
        "400 transactions and 4 items.\n"
    )


def test_a_log_is_told_of_blocks_and_the_advice_works(run):
    pd.read_csv("data.csv").sort_values(["a", "b"]).to_csv("data.csv", index=False)
    status, out, err = run(f"surprising {READING}")
    assert (status, out.count("\n") > 1) == (0, True)
    assert "--clusters none" in err
    assert run(f"surprising {READING} --clusters none")[::2] == (0, "")


def test_the_advice_of_an_empty_result_works(run):
    Path("scores.csv").write_text(
        "a,b\n" + "".join(f"{i / 50},{1 - i / 50:.2f}\n" for i in range(50))
    )
    command = "mine scores.csv --min-count 2 --min-len 2"
    assert "--no-exclusive" in run(command)[2]
    assert run(f"{command} --no-exclusive")[1].count("\n") == 2


@pytest.mark.parametrize(
    ("advice", "parsed"),
    [
        ('exclude=["a b", "it\'s", "$HOME", "]"]', {"exclude": ["a b", "it's", "$HOME", "]"]}),
        ("include=('-x', 7)", {"include": ["-x", "7"]}),
        ('separator="\\t"', {"separator": "tab"}),
        ("separator=';'", {"separator": ";"}),
        ("max_len=None", {"max_len": None}),
        ("min_support=1e-05", {"min_support": 1e-5}),
        ("header=False", {"header": False}),
    ],
)
def test_advice_parses_as_it_was_meant(advice, parsed):
    words = shlex.split(with_flags(advice))
    given = vars(build_parser().parse_args(["mine", "data", *words]))
    assert given == {"command": "mine", "file": "data", **parsed}
