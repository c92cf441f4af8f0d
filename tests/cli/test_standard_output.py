"""Every path to standard output finishes short writes, and reports a failure."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ufim.cli import main

COMMANDS = [
    "mine data --min-count 1",
    "mine data --min-count 1 --stream",
    "mine data --min-count 1 --count",
    "rules data --min-count 1 --output-format table",
    "info data",
    "mine --help",
    "--version",
]


class Trickle(io.RawIOBase):
    """Takes a byte at a time."""

    def __init__(self, is_terminal):
        self.taken, self.isatty = bytearray(), lambda: is_terminal

    def writable(self):
        return True

    def write(self, data):
        self.taken += bytes(data)[:1]
        return min(len(data), 1)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").write_text("a b c d\na b\n")


def status_of(command):
    try:
        return main(command.split())
    except SystemExit as end:  # argparse's, after help
        return end.code


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize("command", COMMANDS)
def test_short_writes_lose_nothing(command, is_terminal, monkeypatch):
    slow, whole = Trickle(is_terminal), Trickle(is_terminal)
    for binary in (slow, io.BufferedWriter(whole)):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(binary, write_through=True))
        assert status_of(command) == 0
    assert slow.taken == whole.taken
    assert slow.taken.endswith(b"\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_output_is_an_error(command, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert status_of(command) == 1
    assert capsys.readouterr().err == "ufim: error: standard output: it is closed\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_is_one_error(command):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(
            [sys.executable, "-m", "ufim", *command.split()],
            stdout=full,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": ""},
            check=False,
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"No space left" in done.stderr
