"""A user's program passes mypy if it is right, and fails it at a misspelt column or option."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import ufim

ROOT = Path(__file__).resolve().parents[2]
# mypy must object to each line that ignores an error, or it reports the comment as unused.
PROGRAM = """
from typing import assert_type

import numpy as np

import ufim

found = ufim.mine([["a"]], 0.5, target="closed")
rules = ufim.association_rules(found)
assert_type(found[0], ufim.Itemset)
assert_type(found[{"a"}], ufim.Itemset)
assert_type(found[:2], ufim.Itemsets)
assert_type(found[found.frequentness > 0.999], ufim.Itemsets)
assert_type(found.lift, np.ndarray)
assert_type(rules[0], ufim.Rule)
assert_type(rules[rules.lift > 2], ufim.Rules)
assert_type(ufim.evaluate([["a"]], rules), ufim.Rules)
assert_type(ufim.evaluate([["a"]], [["a"]], min_count=1), ufim.Itemsets)
found[0].frequentness > 0.5
ufim.load("rules.parquet").predict([["a"]])
found.lfit  # type: ignore[attr-defined]
rules[0].lfit  # type: ignore[attr-defined]
ufim.mine([["a"]], 0.5, target="closd")  # type: ignore[arg-type]
ufim.count([["a"]], 0.5, measure="expectd")  # type: ignore[arg-type]
"""


@pytest.mark.sweep
def test_mypy_passes_the_tutorial_and_finds_typos(tmp_path, monkeypatch):
    pytest.importorskip("mypy")
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    (tmp_path / "tutorial.py").write_text(
        "".join(re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)), "utf-8"
    )
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.setenv("PYTHONPATH", str(Path(ufim.__file__).parents[1]))
    options = "--warn-unused-ignores", "--ignore-missing-imports"
    command = [sys.executable, "-m", "mypy", *options, "tutorial.py", "program.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout


def test_a_type_checker_knows_every_added_column():
    scores = [{"a": 0.9, "b": 0.9}] * 30 + [{"c": 0.9}] * 30
    truth, outcome = [["a", "b"]] * 30 + [["c"]] * 30, ["x"] * 30 + ["y"] * 30
    rules = ufim.association_rules(ufim.mine(scores, 0.1), 0.5, tau=0.5)
    tested = ufim.validate(ufim.significance(rules), truth)
    for result in (ufim.surprising(scores), ufim.contrast(scores, outcome), tested):
        kind = type(result)
        declared = {name for base in kind.__mro__ for name in getattr(base, "__annotations__", ())}
        assert {*result.columns} <= {*declared, *dir(kind)}
