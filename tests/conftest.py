import importlib
import signal
from pathlib import Path

import pytest

import ufim


def pytest_configure():
    # A shell's background jobs inherit an ignored SIGINT, and the tests of Ctrl-C would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference answers that may stand beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder of reference data beside the checkout")
    return folder


@pytest.fixture
def tune(monkeypatch):
    """Force a route for one test, by setting constants of the layers' `tuning` modules.

    Those constants change only speed, so ``tune(NAME=value)`` must never change an answer.
    """
    package = Path(ufim.__file__).parent
    modules = [
        importlib.import_module(f"ufim.{path.parent.name}.tuning")
        for path in package.glob("*/tuning.py")
    ]

    def set_constants(**values):
        for name, value in values.items():
            (module,) = (module for module in modules if hasattr(module, name))
            monkeypatch.setattr(module, name, value)

    return set_constants
