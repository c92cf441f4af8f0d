"""The kernels are chosen at import, so each other instruction set gets a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ufim
from ufim._kernels import dispatch

QUICK = ["search/test_differential", "search/test_certain", "stats/test_distribution"]
SLOW = [
    "search/test_differential_medium",
    "stats/test_verdict",
    "stats/test_rule_probability",
    "kernels/test_pair_screen",
]


def python_with(kernels, *arguments, seeds="0:1"):
    environment = {"UFIM_TEST_SEEDS": seeds, **os.environ, "UFIM_KERNELS": kernels}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "kernels", [name for name in dispatch.available if name != dispatch.chosen]
)
@pytest.mark.parametrize(
    ("names", "seeds"),
    [
        pytest.param(QUICK, "1001:1003", id="quick"),
        pytest.param(QUICK + SLOW, "1001:1010", id="all", marks=pytest.mark.sweep),
    ],
)
def test_every_instruction_set_agrees_with_the_oracles(kernels, names, seeds):
    suites = [str(Path(__file__).parents[1] / f"{name}.py") for name in names]
    this = f"{__file__}::{test_the_kernels_are_those_asked_for.__name__}"
    options = ["-qx", "-p", "no:cacheprovider", "-m", "sweep or not sweep"]
    run = python_with(kernels, "-m", "pytest", *options, this, *suites, seeds=seeds)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_kernels_are_those_asked_for(capsys):
    ufim.show_config()
    wanted = os.environ.get("UFIM_KERNELS") or dispatch.available[-1]
    assert f"kernels: {wanted} (" in capsys.readouterr().out


def test_unknown_kernels_are_refused():
    assert "UFIM_KERNELS is 'sse9'" in python_with("sse9", "-c", "import ufim").stderr
