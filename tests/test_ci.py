"""The slow checks name files, which must still be there."""

import re
from pathlib import Path

import pytest

import ufim

ROOT = Path(__file__).resolve().parents[1]
pytestmark = pytest.mark.skipif(not (ROOT / ".ci").is_dir(), reason="needs a checkout")


def test_the_scripts_name_files_that_exist():
    scripts = [*ROOT.glob(".ci/*"), *ROOT.glob(".github/*/*.yml"), ROOT / "tests/fuzz/run.sh"]
    missing = [
        f"{script.name}: {path}"
        for script in filter(Path.is_file, scripts)
        for path in re.findall(
            r"(?:\btests|\bsrc/ufim|\.ci)/[\w./*-]*\w", script.read_text("utf-8")
        )
        if not path.endswith(".so") and not any(ROOT.glob(path))
    ]
    assert missing == []


def test_the_citation_names_this_version():
    assert f"version: {ufim.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
