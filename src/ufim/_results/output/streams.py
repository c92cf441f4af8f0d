"""Write to open files, pipes and descriptors without losing a byte.

A raw or non-blocking file may take only a part of what it is given, so `write_all` goes on until
all is taken. Paths such as /dev/stdout name a stream that is open already, which is written after
what it holds, and never replaced.
"""

from __future__ import annotations

import codecs
import errno
import io
import os
import re
import selectors
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as many as Linux follows


def write_all(file: Any, data: Any) -> None:
    """Write all of some text or bytes, though a raw file may take only a part at a time."""
    with _noticing_a_closed_pipe(file):
        if isinstance(data, str):
            _write_text(file, data)
        else:
            _write_bytes(file, data)


def flush(file: IO[Any]) -> None:
    """Flush a file, and wait for room if it does not block."""
    with _noticing_a_closed_pipe(file):
        while True:
            try:
                return file.flush()
            except BlockingIOError:
                _wait_for_room(file)


@contextmanager
def _noticing_a_closed_pipe(file: Any) -> Iterator[None]:
    """Raise BrokenPipeError for the EINVAL by which Windows says that a pipe's reader has gone."""
    try:
        yield
    except OSError as error:
        is_pipe = False
        with suppress(OSError, AttributeError):  # not every file has a descriptor
            is_pipe = error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)
        if is_pipe:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def _write_bytes(file: Any, data: Any) -> None:
    rest = memoryview(data).cast("B")
    while rest:
        try:
            n_written = file.write(rest)
        except BlockingIOError as error:
            n_written = getattr(error, "characters_written", 0)
            _wait_for_room(file)
        else:
            if n_written is None and isinstance(file, io.RawIOBase):
                n_written = 0
                _wait_for_room(file)
            elif n_written is None:  # an object that does not count
                return
            elif n_written == 0:
                raise OSError(f"{file!r} takes no more bytes")
        rest = rest[n_written:]
    if isinstance(file, io.BufferedWriter):
        flush(file)


def _write_text(file: IO[str], text: str) -> None:
    if not (isinstance(file, io.TextIOWrapper) and isinstance(file.buffer, io.RawIOBase)):
        file.write(text)
        return
    # A text layer ignores a raw file's short writes. `python -u` makes standard output so.
    encoder = codecs.getincrementalencoder(file.encoding)(file.errors or "strict")
    encoder.encode("")  # any byte-order mark is the text layer's to write, once
    file.write("")
    file.flush()
    write_all(file.buffer, encoder.encode(text, final=True))


def _wait_for_room(file: Any) -> None:
    """Wait until a non-blocking file can take more."""
    with selectors.DefaultSelector() as selector:
        selector.register(file, selectors.EVENT_WRITE)
        selector.select()


class WholeWriter(io.RawIOBase):
    """A view of a binary file for libraries that take every write to be whole."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        write_all(self._file, data)
        return memoryview(data).nbytes


def is_stream(path: Path) -> bool:
    """Return whether `path` names a device, a pipe or an open descriptor, and not a file."""
    return _descriptor_name(path) is not None or (
        path.exists() and not path.is_file() and not path.is_dir()
    )


def own_descriptor(path: Path) -> int | None:
    """Return the descriptor of this process that `path` names, as /dev/stdout names 1."""
    name = _descriptor_name(path)
    # /proc may number the processes of another namespace than os.getpid does.
    if name is None or (name["process"] and name["process"] != Path("/proc/self").resolve().name):
        return None
    return int(name["number"])


def open_stream(path: Path) -> BinaryIO:
    """Open a stream so as to write after what it already holds."""
    descriptor = own_descriptor(path)
    if descriptor is None:
        return path.open("ab" if path.is_file() else "wb", buffering=0)
    for earlier_output in filter(None, (sys.stdout, sys.stderr)):
        earlier_output.flush()
    # Opening the path anew would not share the descriptor's position with its other writers.
    return open(descriptor, "wb", buffering=0, closefd=False)


def _descriptor_name(path: Path) -> re.Match[str] | None:
    """Return the name, such as /dev/fd/1, of the descriptor that `path` leads to, if any.

    Links are followed one at a time, since such a name is itself a link, to the open file.
    """
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (name := _DESCRIPTOR.fullmatch(str(path))) or not path.is_symlink():
            return name
        path = path.parent / path.readlink()
    return None
