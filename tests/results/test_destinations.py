"""No output is lost, whatever it is written to, and a file that is written over stays itself."""

import errno
import gzip
import io
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from handmade import everything

from ufim._results.output import destinations

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files")
root_only = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can give files away"
)
FORMATS = "csv", "tsv", "jsonl", "parquet", "spmf", "table"
FOUND = everything("abcdefghijk")
NOBODY = 65534


def content(format="csv", found=FOUND):
    found.write(file := io.BytesIO(), format)
    return file.getvalue()


class Trickle(io.RawIOBase):
    """A raw file that takes a few bytes at a time."""

    def __init__(self, most=97):
        self.taken, self.most = bytearray(), most

    def writable(self):
        return True

    def write(self, data):
        self.taken += data[: self.most]
        return len(data[: self.most])


@pytest.mark.parametrize("format", FORMATS)
def test_short_writes_are_continued(format):
    FOUND.write(file := Trickle(), format)
    assert file.taken == content(format)
    assert not file.closed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_short_writes_below_a_text_layer(encoding):
    file = io.TextIOWrapper(Trickle(), encoding, newline="")
    FOUND.write(file)
    FOUND.write(file)
    assert file.buffer.taken == (2 * content().decode()).encode(encoding)


def test_a_file_that_takes_nothing_is_an_error():
    with pytest.raises(OSError, match="takes no more"):
        FOUND.write(Trickle(0))


@posix_only
@pytest.mark.parametrize("how", ["raw", "buffered", "csv.gz"])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_pipe_that_does_not_block(format, how, tmp_path):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    received = []
    with os.fdopen(reading, "rb", buffering=0) as source:
        reader = threading.Thread(
            target=lambda: received.extend(iter(lambda: source.read(99), b""))
        )
        reader.start()
        with os.fdopen(writing, "wb", buffering=0 if how == "raw" else -1) as file:
            (link := tmp_path / "out.csv.gz").symlink_to(f"/dev/fd/{writing}")
            for _ in range(4):
                FOUND.write(link if how == "csv.gz" else file, format)
        reader.join()
    unpack = gzip.decompress if how == "csv.gz" else bytes
    assert unpack(b"".join(received)) == 4 * content(format)


@pytest.mark.sweep
@posix_only
def test_a_process_that_is_stopped_while_its_pipe_is_full(tmp_path):
    (path := tmp_path / "in.dat").write_text(" ".join(map(str, range(15))) + "\n")
    command = [sys.executable, "-u", "-m", "ufim", "mine", path, "--min-count", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        output = b""
        while block := process.stdout.read(1 << 16):
            output += block
            if len(output) < 1 << 19:
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                process.send_signal(signal.SIGCONT)
    assert (process.returncode, output.count(b"\n")) == (0, 2**15)


@linux_only
@pytest.mark.parametrize("mode", ["wb", pytest.param("ab", marks=pytest.mark.sweep)])
def test_paths_that_name_standard_output(mode, tmp_path):
    (link := tmp_path / "link.csv").symlink_to("/dev/stdout")
    names = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/proc/thread-self/fd/1", link]
    script = """
import sys, ufim
for name in sys.argv[1:]:
    print("before")
    ufim.mine([["a"]], min_count=1).write(name, "spmf")
"""
    with (path := tmp_path / "log").open(mode, buffering=0) as log:
        log.write(b"first\n")
        subprocess.run([sys.executable, "-c", script, *names], stdout=log, check=True)
        log.write(b"last\n")
    assert path.read_text() == "first\n" + "before\na #SUP: 1\n" * len(names) + "last\n"


@linux_only
def test_descriptors_of_this_process_and_another(tmp_path):
    with (path := tmp_path / "log").open("ab", buffering=0) as log:
        FOUND.write(f"/dev/fd/{log.fileno()}")  # with no extension, as an open file: CSV
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other:
            FOUND.write(f"/proc/{other.pid}/fd/1")
            other.communicate(b"last")
    with path.open("rb") as only_read, pytest.raises(OSError, match="/dev/fd/"):
        FOUND.write(f"/dev/fd/{only_read.fileno()}")
    assert path.read_bytes() == 2 * content() + b"last"


@posix_only
def test_the_file_that_standard_output_goes_to(tmp_path):
    script = "import sys, ufim; ufim.mine([['a']], min_count=1).write(sys.argv[1]); print('last')"
    with (path := tmp_path / "log.txt").open("ab") as log:
        subprocess.run([sys.executable, "-c", script, path], stdout=log, check=True)
    assert path.read_text() == "a #SUP: 1\nlast\n"


@pytest.fixture(params=[b"short", b"long" * 10**5], ids=["shorter", "longer"])
def linked(request, tmp_path):
    """A file with two names."""
    (path := tmp_path / "a.csv").write_bytes(request.param)
    (tmp_path / "b.csv").hardlink_to(path)
    return path


def test_hard_links_stay_one_file(linked):
    FOUND.write(linked)
    assert [path.read_bytes() for path in linked.parent.iterdir()] == [content()] * 2


def fail_once(monkeypatch, error, at_start):
    """Let the copy into a file fail after some bytes, at the file's start or past its end."""
    errors = [error]

    def write_all(file, data):
        if errors and (file.tell() == 0) == at_start:
            file.write(data[:3])
            raise errors.pop()
        file.write(data)

    monkeypatch.setattr(destinations, "write_all", write_all)


def test_a_full_disk_leaves_a_linked_file_as_it_was(linked, monkeypatch):
    linked.write_bytes(b"old")
    fail_once(monkeypatch, OSError(errno.ENOSPC, "full"), at_start=False)
    with pytest.raises(OSError, match="full"):
        FOUND.write(linked)
    assert [path.read_bytes() for path in linked.parent.iterdir()] == [b"old"] * 2


def test_ctrl_c_does_not_leave_half_a_file(linked, monkeypatch):
    fail_once(monkeypatch, KeyboardInterrupt(), at_start=True)
    with pytest.raises(KeyboardInterrupt):
        FOUND.write(linked)
    assert [path.read_bytes() for path in linked.parent.iterdir()] == [content()] * 2


def test_a_failing_disk_leaves_the_draft_and_names_it(linked, monkeypatch):
    fail_once(monkeypatch, OSError(errno.EIO, "failing"), at_start=True)
    with pytest.raises(OSError, match="failing") as caught:
        FOUND.write(linked)
    (draft,) = linked.parent.glob(".ufim-*")
    assert draft.name in str(caught.value)
    assert draft.read_bytes() == content()


def permissions(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode


@root_only
def test_owner_group_and_mode_survive_a_rename(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    before = permissions(path)
    with path.open() as reader:
        FOUND.write(path)
        assert reader.read() == "old"
    assert (permissions(path), path.read_bytes()) == (before, content())
    assert path.stat().st_mtime > 0


@linux_only
def test_extended_attributes_survive(tmp_path):
    (path := tmp_path / "a.csv").touch()
    try:
        os.setxattr(path, "user.origin", b"survey")
    except OSError:
        pytest.skip("this file system has none")
    FOUND.write(path)
    assert os.getxattr(path, "user.origin") == b"survey"


@contextmanager
def as_nobody():
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@root_only
@linux_only
@pytest.mark.parametrize("folder_mode", [0o755, 0o777, 0o1777], ids=oct)
def test_a_file_of_another_user_that_all_may_write(folder_mode):
    expected = content()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(folder_mode)
        (path := folder / "a.csv").write_text("old")
        path.chmod(0o622)
        before = permissions(path)
        with as_nobody():
            FOUND.write(path)
        assert (permissions(path), path.read_bytes()) == (before, expected)
        path.chmod(0o644)
        with as_nobody(), pytest.raises(PermissionError):
            FOUND[:1].write(path)
        assert list(folder.iterdir()) == [path]
