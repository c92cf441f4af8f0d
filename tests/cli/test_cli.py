import csv
import inspect
import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import ufim
from ufim.cli import main, options
from ufim.cli.messages import with_flags

PHOTOS = Path(__file__).resolve().parents[2] / "examples" / "photo_tags.csv"
UFIM = [sys.executable, "-m", "ufim"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds the file "data"; return its status and output.

    The line that says how the data was read is left out.
    """
    monkeypatch.chdir(tmp_path)

    def run(command, data=None):
        Path("data").write_bytes(PHOTOS.read_bytes() if data is None else data.encode())
        status, printed = main(shlex.split(command)), capsys.readouterr()
        output = printed.out.replace(os.linesep, "\n")
        return status, output, re.sub("^The data was read as .*\n", "", printed.err)

    return run


def as_csv(result):
    result.write(text := io.StringIO())
    return text.getvalue()


def itemsets(text):
    return [json.loads(row["itemsets"]) for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize(
    ("table", "function", "others"),
    [
        (
            options.READ.keys() - {"no_exclusive", "hierarchy"},
            "read",
            {"source", "n_jobs"},
        ),
        (options.MINE, "mine", {"data", "db", "executor", "progress"}),
        (options.RULES, "association_rules", {"itemsets", "n_jobs"}),
    ],
)
def test_options_mirror_the_library(table, function, others):
    names = {"tau" if name == "rule_tau" else name for name in table}
    assert names == set(inspect.signature(getattr(ufim, function)).parameters) - others


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--min-support 0.1 --tau 0.5 --target closed",
         {"min_support": 0.1, "tau": 0.5, "target": "closed"}),
        ("--min-count 40.5 --measure expected", {"min_count": 40.5, "measure": "expected"}),
        ("--top-k 7 --min-len 2 --max-len 3", {"top_k": 7, "min_len": 2, "max_len": 3}),
        ("--min-count 9 --include sea dog --exclude sand --exclude car",
         {"min_count": 9, "include": ["sea", "dog"], "exclude": ["sand", "car"]}),
        ("--min-count 60 --algorithm apriori --method dp --n-jobs 1 --max-itemsets 1e6",
         {"min_count": 60, "algorithm": "apriori", "method": "dp", "n_jobs": 1}),
    ],
)  # fmt: skip
def test_mine_gives_the_librarys_answer(run, flags, arguments):
    found = ufim.mine(ufim.read(PHOTOS), **arguments)
    assert len(found)
    assert run(f"mine data {flags}") == (0, as_csv(found), "")


def test_count_and_stream(run):
    _, stored, _ = run("mine data --min-count 5")
    assert run("mine data --min-count 5 --count") == (0, f"{len(itemsets(stored))}\n", "")
    _, streamed, _ = run("mine data --min-count 5 --stream")
    assert sorted(itemsets(streamed)) == sorted(itemsets(stored))
    assert run("mine data --min-count 600 --stream -o none.parquet")[0] == 0
    assert pq.read_table("none.parquet").shape == (0, 6)


def test_rules_from_maximal_itemsets(run):
    found = ufim.mine(ufim.read(PHOTOS), min_count=50, target="maximal")
    rules = ufim.association_rules(found, 0.5)
    expected = rules[rules.lift >= 2].sort_by("lift", descending=True)
    assert 0 < len(expected) < len(rules)
    flags = "--min-count 50 --target maximal --min-confidence 0.5 --min-lift 2 --sort-by lift"
    assert run(f"rules data {flags}") == (0, as_csv(expected), "")


def test_items_are_matched_as_typed(run):
    assert itemsets(run("mine data --min-count 1 --include 7", "7 8\n9\n")[1]) == [[7], [7, 8]]
    assert itemsets(run("mine data --min-count 1 --exclude 007", "007 7\nNA\n")[1]) == [
        ["7"],
        ["NA"],
    ]


def test_input_options(run):
    data = "who\twhat\thow\nx\ta\t1\nx\ta\t0.5\nx\tb\t\n"
    flags = "--transaction who --item what --probability how --missing absent --duplicates max"
    status, out, _ = run(f"mine data --min-count 1 --separator tab --encoding cp1252 {flags}", data)
    assert (status, itemsets(out)) == (0, [["a"]])


def test_the_extension_chooses_the_format(run):
    assert run("mine data --top-k 3 -o out.parquet") == (0, "", "")
    assert pq.read_table("out.parquet")["itemsets"][0].as_py() == ["outdoor"]
    run("mine data --top-k 1 -o out.dat --output-format spmf", "a b\na\n")
    assert Path("out.dat").read_text() == "a #SUP: 2\n"


@pytest.mark.parametrize("command", ["mine", "rules"])
def test_nothing_frequent_is_explained(run, command):
    status, out, err = run(f"{command} data --min-count 3", "a b\na\nc\n")
    assert (status, out.count("\n")) == (0, 1)
    assert "'a', has probabilistic support 2" in err
    assert run(f"{command} data --min-count 3 -q", "a b\na\nc\n") == (0, out, "")


def test_a_terminal_gets_every_row_in_a_table(run, monkeypatch):
    n = len(itemsets(run("mine data --min-count 20")[1]))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, out, err = run("mine data --min-count 20")
    assert len(out.splitlines()) == n + 1 > 30
    assert len(set(map(len, out.splitlines()))) == 1
    assert err.startswith(f"{n} frequent itemsets in 600 transactions")


@pytest.mark.parametrize("measure", ["probabilistic", "expected"])
def test_info_suggests_true_thresholds(run, measure):
    status, out, _ = run(f"info data --measure {measure}")
    assert status == 0
    layout, shape, *_ = out.split("\n\n")
    assert layout.split()[:2] == ["format", "wide:"]
    assert shape.split()[:4] == ["transactions", "600", "items", "12"]
    rows = out.partition("--min-count")[2].splitlines()[1:]
    assert len(rows) >= 3
    for threshold, _, n in map(str.split, rows):
        counted = run(f"mine data --min-count {threshold} --measure {measure} --count")[1]
        assert counted == n.replace(",", "") + "\n"


@pytest.mark.parametrize("data", ["", "a:0.1\n"])
def test_info_on_next_to_nothing(run, data):
    status, out, err = run("info data", data)
    assert (status, err) == (0, "")
    assert "\n\ntransactions " in out


@pytest.mark.parametrize(
    ("command", "data", "status", "advice"),
    [
        ("mine data", None, 2, "--top-k"),
        ("mine data --min-count 1 --top-k 1", None, 2, "exactly one"),
        ("mine data --min-count many", None, 2, "--min-count"),
        ("mine data --min-count 1 --count -o x.csv", None, 2, "cannot be combined"),
        ("mine data --min-count 1 -o x.xlsx", None, 2, "--output-format csv"),
        ("mine data --min-count 1 -o ./data --output-format csv", None, 2, "overwrite the input"),
        ("dig data", None, 2, "mine"),
        ("mine data --min-support 50", None, 1, "--min-count"),
        ("mine data --min-count 1 --tau 90", None, 1, "--tau"),
        ("mine data --min-count 1 --include nope", None, 1, "--include: unknown item 'nope'"),
        ("mine data --min-count 1 --sort-by nope", None, 1, "'variance'"),
        ("mine data --min-count 1 --max-itemsets 5", None, 1, "--max-len"),
        ("mine data --min-count 1 -o no/x.csv", None, 1, "No such folder"),
        ("mine data --min-count 1 --encoding nope", None, 1, "nope"),
        ("mine top_k.csv --min-count 1", None, 1, "top_k.csv: No such file"),
        ("mine data --min-count 1", "a:0.5 a:0.6\n", 1, "--duplicates max"),
        ("mine data --min-count 1", "a,b\n0.5,\n0.1,0.2\n", 1, "--missing absent"),
        ("mine data --min-count 1", "a:0.5\n\x1b[31m:7\n", 1, "line 2"),
        ("rules data --min-count 1 --min-confidence 80", None, 1, "--min-confidence"),
        ("rules data --min-count 1 --target closed", " ".join(map(str, range(60))), 1,
         "--max-consequent-len 1"),
    ],
)  # fmt: skip
def test_bad_input_gives_one_line(run, command, data, status, advice):
    result = run(command, data)
    assert result[:2] == (status, "")
    assert result[2].startswith("ufim: error: ")
    assert result[2].removesuffix("\n").isprintable()
    assert advice in result[2]


@pytest.mark.parametrize(
    ("message", "respelled"),
    [
        ('pass duplicates="max", or timestamps=True', "pass --duplicates max, or --timestamps"),
        ("name it with item= (or min_count=50)", "name it with --item (or --min-count 50)"),
        ('an item is missing; separator=";"', "an item is missing; --separator ';'"),
        ("the file's item 'max_len' in a/top_k.csv", "the file's item 'max_len' in a/top_k.csv"),
        ("the items' max_len, the rows' top_k", "the items' --max-len, the rows' --top-k"),
    ],
)
def test_respelling(message, respelled):
    assert with_flags(message, ["a/top_k.csv"]) == respelled


def test_standard_input_and_utf8_whatever_the_locale():
    done = subprocess.run(
        [*UFIM, "mine", "-", "--min-count", "2"],
        input="café:1 b:0.5\ncafé:1\n".encode(),
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        check=True,
    )
    assert itemsets(done.stdout.decode()) == [["café"]]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")
@pytest.mark.parametrize(("ending", "status"), [("closed pipe", 0), ("Ctrl-C", 130)])
def test_ends_quietly(ending, status, tmp_path):
    (tmp_path / "data").write_text(" ".join(map(str, range(17))))
    command = [*UFIM, "mine", tmp_path / "data", "--min-count", "1"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith(b"itemsets,")
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert [line[:17] for line in process.stderr] == [b"The data was read"]
        assert process.wait() == status


def test_closed_itemsets_of_uncertain_chess(run, shared):
    path = shlex.quote(str(shared / "data" / "real" / "peterson_chess.dat"))
    _, out, _ = run(f"mine {path} --min-count 64 --tau 0.9 --target closed")
    assert len(itemsets(out)) == 72_008


def test_parquet_in_a_pipe():
    command = [*UFIM, "mine", PHOTOS, "--top-k", "3", "--output-format", "parquet"]
    done = subprocess.run(command, capture_output=True, check=True)
    assert pq.read_table(io.BytesIO(done.stdout)).num_rows == 3
