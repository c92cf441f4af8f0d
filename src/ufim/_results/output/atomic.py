"""Replace a file whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a device or a pipe must stay what it is
        with path.open("wb") as file:
            yield file
        return
    check_writable(path)
    target = path.resolve()  # a link keeps pointing at the file
    old_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    draft = target.with_name(f".ufim-{os.urandom(8).hex()}.tmp")
    try:
        # The draft of a private file is private from the start.
        draft.touch(0o666 if old_mode is None else 0o600, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        if old_mode is not None:
            draft.chmod(old_mode)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise what opening `path` for writing would raise, without touching it."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder; name a file in it", str(path))
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(path.parent))
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
