"""Write a file whole or not at all, so that only its contents change.

The contents go to a draft first. A rename then puts the draft in place in one step, unless that
would change more than the contents: the file's owner, say, or what its other names lead to.
Then the draft is copied into the file.
"""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ufim._results.output.streams import own_descriptor, write_all

_BYTES_AT_ONCE = 1 << 20
_WRITE_ONLY = os.O_WRONLY | getattr(os, "O_BINARY", 0)  # neither truncates nor needs to read


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file whose contents go to `path` if the block succeeds."""
    target = path.resolve()  # a link keeps pointing at the file
    folder = target.parent if os.access(target.parent, os.W_OK) else tempfile.gettempdir()
    draft = Path(folder, f".ufim-{os.urandom(8).hex()}.tmp")
    with ExitStack() as cleanup:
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


def check_writable(path: Path) -> None:
    """Raise what opening `path` for writing would raise, without touching it."""
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder; name a file in it", str(path))
    if (descriptor := own_descriptor(path)) is not None:
        with _errors_naming(path):
            os.write(descriptor, b"")
    elif not path.exists() and not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(folder))
    elif not os.access(path if path.exists() else folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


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
    if old.st_nlink > 1 or _is_standard_output(old):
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


def _is_standard_output(file: os.stat_result) -> bool:
    """Return whether output or errors are redirected to the file, which a rename loses."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(file, os.fstat(descriptor)):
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
    while block := source.read(_BYTES_AT_ONCE):
        write_all(target, block)
    target.truncate()
