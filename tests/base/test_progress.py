import io
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from ufim._base.progress import Progress, reporting


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("progress", [None, False, True])
def test_silent_when_nobody_watches(progress, capsys):
    with reporting(progress) as report:
        assert report is None


def test_a_callback_is_passed_through():
    with reporting(print) as report:
        assert report is print


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="progress must be"), reporting("yes"):
        pass


def test_a_short_run_draws_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr("ufim._base.progress._SECONDS_BEFORE_BAR", 3600)
    with reporting(True) as report:
        report(Progress(5, 0.5))
    assert sys.stderr.getvalue() == ""


@pytest.mark.parametrize("where", ["terminal", "notebook"])
@pytest.mark.parametrize("fraction", [None, 0.25])
def test_a_long_run_draws_a_bar(where, fraction, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal() if where == "terminal" else io.StringIO())
    if where == "notebook":
        ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
        monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr("ufim._base.progress._SECONDS_BEFORE_BAR", 0)
    threads = set(threading.enumerate())
    with reporting(True) as report:
        report(Progress(1234, fraction))
    assert "1,234 itemsets" in sys.stderr.getvalue()
    assert ("25%" in sys.stderr.getvalue()) == (fraction is not None)
    assert set(threading.enumerate()) <= threads


def test_tqdm_can_be_disabled():
    script = """
import sys
from ufim._base import progress
progress._SECONDS_BEFORE_BAR = progress._SECONDS_BETWEEN_DRAWINGS = 0
progress._is_watched = lambda: True
with progress.reporting(True) as report:
    report(progress.Progress(1, 0.5))
    report(progress.Progress(2, None))
"""
    environment = os.environ | {"TQDM_DISABLE": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
