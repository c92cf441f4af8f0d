"""Every path to standard output finishes short writes, and reports a failure."""

import errno
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import ufim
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


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    "command", [COMMANDS[0], *(pytest.param(c, marks=pytest.mark.sweep) for c in COMMANDS[1:])]
)
def test_a_full_disk_is_one_error(command):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(
            [sys.executable, "-m", "ufim", *command.split()],
            stdout=full,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": ""},
            check=False,
        )
    (error,) = (line for line in done.stderr.splitlines() if not line.startswith(b"The data was"))
    assert done.returncode == 1
    assert b"No space left" in error


class WindowsPipe(io.FileIO):
    """Fails as a pipe does on Windows once its reader has gone."""

    def write(self, data):
        if stat.S_ISCHR(os.fstat(self.fileno()).st_mode):  # the command has redirected it
            return len(data)
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.parametrize("is_buffered", [False, True])
@pytest.mark.parametrize("command", [*COMMANDS, "mine data --min-count 1 --output-format parquet"])
def test_einval_from_a_pipe_is_a_broken_pipe(command, is_buffered, capsys, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    pipe = WindowsPipe(writing, "w")
    with io.TextIOWrapper(io.BufferedWriter(pipe) if is_buffered else pipe) as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        assert status_of(command) == 0
    assert "error" not in capsys.readouterr().err


def test_einval_from_a_file_is_an_error(capsys, monkeypatch):
    with io.TextIOWrapper(WindowsPipe("out", "w")) as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        assert status_of(COMMANDS[0]) == 1
    assert "Invalid argument" in capsys.readouterr().err


def run_out_of_memory(*arguments, **options):
    raise MemoryError


@pytest.mark.parametrize("command", [COMMANDS[0], COMMANDS[3], "surprising data", "info data"])
def test_running_out_of_memory_while_reading_is_not_blamed_on_the_threshold(
    command, capsys, monkeypatch
):
    monkeypatch.setattr(ufim, "read", run_out_of_memory)
    assert status_of(command) == 1
    assert capsys.readouterr().err == "ufim: error: out of memory while reading the data\n"


def test_running_out_of_memory_while_mining_is(capsys, monkeypatch):
    monkeypatch.setattr(ufim, "mine", run_out_of_memory)
    assert status_of(COMMANDS[0]) == 1
    assert "out of memory: raise the threshold" in capsys.readouterr().err


@pytest.mark.parametrize("more", ["", " --stream"])
def test_columns_are_chosen(more, capsys):
    assert status_of(f"mine data --min-count 2 --min-len 2 --columns support itemsets{more}") == 0
    assert capsys.readouterr().out == 'support,itemsets\n1.0,"[""a"", ""b""]"\n'
