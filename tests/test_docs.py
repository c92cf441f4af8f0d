"""Run the examples in the README, the docs and the docstrings.

A page's ```python blocks run in order in one namespace, and an ```output block must be what the
block before it printed. In ```console blocks, each line that starts "$ ufim" must succeed.
"""

import doctest
import importlib
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import ufim
from ufim.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, tmp_path, monkeypatch, capsys, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    printed = None
    for block in BLOCK.finditer(text):
        language, body = block.groups()
        if language == "python":
            # Blank lines make a traceback's line numbers the page's.
            padding = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(padding + body, page, "exec"), namespace)
            printed = capsys.readouterr().out
        elif language == "output":
            assert body == printed
        elif language == "console":
            for command in re.findall(r"^\$ ufim ([^|<>\n]*)$", body, re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command
            capsys.readouterr()


def test_docstrings_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(ufim.__path__, "ufim.")]
    n_run = 0
    for name in ["ufim", *names]:
        if not name.endswith(("__main__", "avx2", "avx512")):  # which may not run here
            module = importlib.import_module(name)
            n_failed, n_tried = doctest.testmod(module, extraglobs={"ufim": ufim}, verbose=False)
            assert n_failed == 0, name
            n_run += n_tried
    sources = Path(ufim.__file__).parent.rglob("*.py")
    assert n_run >= sum(path.read_text("utf-8").count(" >>> ") for path in sources) > 0


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
