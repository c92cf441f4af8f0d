"""Write to open files, pipes and descriptors without losing a byte.

A raw or non-blocking file may take only a part of what it is given, so `write_all` goes on until
all is taken. Paths such as /dev/stdout name a stream that is open already, which is written after
what it holds, and never replaced.
"""

import errno
import io
import os
import re
import selectors
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as many as Linux follows


def write_text(file: Any, text: str) -> None:
    """Write all of a text, though a text layer ignores the short writes of a raw file below it.

    ``python -u`` makes standard output such a file.
    """
    if isinstance(file, io.TextIOWrapper) and isinstance(file.buffer, io.RawIOBase):
        print(end="", file=file, flush=True)  # any byte-order mark is the text layer's to write
        encoded = text.encode(file.encoding, file.errors or "strict")
        write_all(file.buffer, encoded.removeprefix("".encode(file.encoding)))
    else:
        file.write(text)


def write_all(file: Any, data: Any) -> None:
    """Write all of some bytes and flush them, waiting for room where the file does not block."""
    rest = memoryview(data).cast("B")
    while True:
        try:
            while rest:
                rest = rest[_write_some(file, rest) :]
            if isinstance(file, io.BufferedWriter):
                file.flush()
            return
        except BlockingIOError as error:
            rest = rest[getattr(error, "characters_written", 0) :]
            with selectors.DefaultSelector() as selector:
                selector.register(file, selectors.EVENT_WRITE)
                selector.select()
        except OSError as error:
            # With EINVAL, Windows says that a pipe's reader has gone.
            if error.errno == errno.EINVAL and _is_pipe(file):
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def _write_some(file: Any, data: memoryview) -> int:
    """Return how many bytes the file took. One that is not raw need not count them."""
    n_written = file.write(data)
    if n_written is None and isinstance(file, io.RawIOBase):
        raise BlockingIOError
    if n_written == 0:
        raise OSError(f"{file!r} takes no more bytes")
    return n_written or len(data)


def _is_pipe(file: Any) -> bool:
    with suppress(OSError, AttributeError):  # not every file has a descriptor
        return stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)
    return False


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
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or _descriptor_name(path) is not None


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
