"""Get bytes to a path or an open file, without losing any.

A file is written whole or not at all. The contents go to a draft first. A rename then puts the
draft in place in one step, unless that would change more than the contents: the file's owner, say,
or what its other names lead to. Then the draft is copied into the file.

Paths such as /dev/stdout name a stream that is open already, which is written after what it holds,
and never replaced. A raw or non-blocking stream may take only a part of what it is given, so
`write_all` goes on until all is taken.
"""

import errno
import io
import os
import re
import selectors
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as many as Linux follows
_WRITE_ONLY = os.O_WRONLY | getattr(os, "O_BINARY", 0)  # neither truncates nor needs to read


def opened(path: Path) -> Any:
    """Open a path for a `with` block: a file by way of a draft, and a stream as it is."""
    check_writable(path)
    if not is_stream(path):
        return _replacing(path)
    if (descriptor := _own_descriptor(path)) is None:
        return path.open("ab" if path.is_file() else "wb", buffering=0)
    for earlier_output in filter(None, (sys.stdout, sys.stderr)):
        earlier_output.flush()
    # Opening the path anew would not share the descriptor's position with its other writers.
    return open(descriptor, "wb", buffering=0, closefd=False)


def check_writable(path: Path) -> None:
    """Raise what opening `path` for writing would raise, without touching it."""
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder; name a file in it", str(path))
    if (descriptor := _own_descriptor(path)) is not None:
        with _errors_naming(path):
            os.write(descriptor, b"")
    elif not path.exists() and not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(folder))
    elif not os.access(path if path.exists() else folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def is_stream(path: Path) -> bool:
    """Return whether `path` names a device, a pipe or an open descriptor, and not a file."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or _descriptor_name(path) is not None


def _own_descriptor(path: Path) -> int | None:
    """Return the descriptor of this process that `path` names, as /dev/stdout names 1."""
    name = _descriptor_name(path)
    # /proc may number the processes of another namespace than os.getpid does.
    if name is None or (name["process"] and name["process"] != Path("/proc/self").resolve().name):
        return None
    return int(name["number"])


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
                n_taken = file.write(rest)  # a file that is not raw need not count them
                if n_taken is None and isinstance(file, io.RawIOBase):
                    raise BlockingIOError
                if n_taken == 0:
                    raise OSError(f"{file!r} takes no more bytes")
                rest = rest[n_taken or len(rest) :]
            if isinstance(file, io.BufferedWriter):
                file.flush()
            return
        except BlockingIOError as error:
            rest = rest[getattr(error, "characters_written", 0) :]
            with selectors.DefaultSelector() as selector:
                selector.register(file, selectors.EVENT_WRITE)
                selector.select()
        except OSError as error:
            with suppress(io.UnsupportedOperation, AttributeError):  # if it has no descriptor
                # With EINVAL, Windows says that a pipe's reader has gone.
                if error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                    raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


class WholeWriter(io.RawIOBase):
    """A view of a binary file for libraries that take every write to be whole."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        write_all(self._file, data)
        return memoryview(data).nbytes


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file whose contents go to `path` if the block succeeds."""
    target = path.resolve()  # a link keeps pointing at the file
    folder = target.parent if os.access(target.parent, os.W_OK) else tempfile.gettempdir()
    draft = Path(folder, f".ufim-{os.urandom(8).hex()}.tmp")
    with ExitStack() as cleanup:  # which removes the draft, however the block ends
        cleanup.callback(draft.unlink, missing_ok=True)
        with _errors_naming(path):
            # The draft of a private file is private from the start.
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        if _renamed(draft, target):
            return
        with draft.open("rb") as new, os.fdopen(os.open(target, _WRITE_ONLY), "wb", 0) as old:
            _lengthen(old, new)
            # While the file is half overwritten, the draft is the only copy, and must be kept.
            removal = cleanup.pop_all()
            with _errors_naming(path, f"; the file is damaged, but the whole output is in {draft}"):
                try:
                    _copy(new, old, 0)
                except KeyboardInterrupt:  # too late to keep the old contents, so finish first
                    _copy(new, old, 0)
                    cleanup.push(removal)
                    raise
            cleanup.push(removal)


@contextmanager
def _errors_naming(path: Path, remark: str = "") -> Iterator[None]:
    """Let an error name the path that the user gave, and not a draft or a descriptor."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}{remark}", str(path)) from None


def _renamed(draft: Path, target: Path) -> bool:
    """Put the draft in the target's place, unless more than the contents would change."""
    if not target.exists():
        draft.replace(target)
        return True
    old = target.stat()
    if old.st_nlink > 1:
        return False
    for descriptor in (1, 2):  # output or errors that are redirected to the file would be lost
        with suppress(OSError):
            if os.path.samestat(old, os.fstat(descriptor)):
                return False
    with suppress(OSError):  # the owner is not ours to give, or the target is a mount point
        if hasattr(os, "chown"):
            os.chown(draft, old.st_uid, old.st_gid)
        shutil.copystat(target, draft)
        os.utime(draft)
        if _permissions(draft) == _permissions(target):
            draft.replace(target)
            return True
    return False


def _permissions(path: Path) -> tuple[object, ...]:
    """Return the owner, group and mode, and on Linux the extended attributes, which hold ACLs."""
    status, names = path.stat(), []
    with suppress(OSError, AttributeError):  # not every system has them
        names = os.listxattr(path)
    return status.st_uid, status.st_gid, status.st_mode, {n: os.getxattr(path, n) for n in names}


def _lengthen(old: BinaryIO, new: BinaryIO) -> None:
    """Write what lies past the old end first, so that a full disk leaves the file as it was."""
    old_size = old.seek(0, os.SEEK_END)
    try:
        _copy(new, old, old_size)
    except BaseException:
        old.truncate(old_size)
        raise


def _copy(source: BinaryIO, target: BinaryIO, start: int) -> None:
    """Copy all that follows `start` to the same place in the target, and end the target there."""
    source.seek(target.seek(start))
    shutil.copyfileobj(source, WholeWriter(target))
    target.truncate()
