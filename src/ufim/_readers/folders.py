"""List the files of a folder or a glob: each one once, in natural order.

The order decides which row is which, so it is the one that Dask gives its partitions: part.2 comes
before part.10. Folders that are named key=value stand for columns.
"""

import errno
import glob
import os
import re
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from ufim._data.labels import typed_labels
from ufim._data.layout import Layout

_FILENAME = "filename"  # a column that every folder has, once an option names it
_HIDDEN = re.compile(r"[._][^=]*|Thumbs\.db|desktop\.ini")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


class File(NamedTuple):
    """One of a folder's files."""

    path: str
    name: str  # below the folder
    keys: dict[str, Any]  # the columns that folders named key=value stand for

    def columns(self, asked: Layout) -> dict[str, Any]:
        """Return what the file's path says of its rows."""
        is_named = _FILENAME in (*(asked.transaction or ()), *asked.ignore)
        return self.keys | {_FILENAME: self.name} if is_named else self.keys


def name_of(source: Any) -> str:
    """Return what messages call a path or an open file."""
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise TypeError(f"{type(source).__name__} is no path or open file; see ufim.Database")
    name = getattr(source, "name", None) if hasattr(source, "read") else source
    text = os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the input"
    return {"-": "standard input"}.get(text, text if text.isprintable() else repr(text))


def files_of(source: Any) -> list[File] | None:
    """List a folder or a glob. Return None for any other source."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source).expanduser()
    if not path.is_dir() and (path.exists() or glob.escape(str(path)) == str(path)):
        return None
    root = path if path.is_dir() else Path(*takewhile(lambda x: glob.escape(x) == x, path.parts))
    pattern = path.parts[len(root.parts) :] or ("**",)
    found = _matches(root, (*pattern, "*") if pattern[-1] == "**" else pattern)
    if names := {str(file): file.relative_to(root).as_posix() for file in found}:
        return with_keys(names)
    if path.is_dir():
        raise ValueError(f"there are no files in {root}")
    raise FileNotFoundError(errno.ENOENT, "No file matches", os.fspath(source))


def _matches(root: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files below `root` that match the parts of a pattern, each file once.

    The glob module would go round a circle of links, and give a file once for each way to it.
    Links wait at the end of the queue, so that a file keeps its own name if the pattern has that.
    """
    queue, seen = deque([(root, 0)]), set()
    while queue:
        path, n_matched = queue.popleft()
        if (visit := (os.path.realpath(path), n_matched)) in seen:
            continue
        seen.add(visit)
        if n_matched == len(pattern):
            if path.is_file() or not path.exists():  # opening a broken link will report it
                yield path
        elif path.is_dir():
            part = pattern[n_matched]
            for entry in sorted(path.iterdir()):
                if not is_hidden(entry.name) and fnmatch(entry.name, part):
                    add = queue.append if entry.is_symlink() else queue.appendleft
                    add((entry, n_matched + (part != "**")))
            if part == "**":  # which may stand for no folder at all
                queue.appendleft((path, n_matched + 1))


def is_hidden(path: str) -> bool:
    """Return whether a path is one that systems leave beside data, as .DS_Store or _SUCCESS."""
    return any(map(_HIDDEN.fullmatch, PurePath(path).parts))


def with_keys(names: dict[str, str]) -> list[File]:
    """Order files, given as {path: name below the root}, and read the keys in their folders' names.

    A key is an integer only if it is one for every file.
    """
    files = [File(path, name, {}) for path, name in names.items() if not is_hidden(name)]
    for file in files:
        for pair in re.findall(r"([^/=]*)=([^/]*)/", PurePath(file.name).as_posix()):
            key, value = map(unquote, pair)
            file.keys[key] = "" if value == _NULL_KEY else value
    for key in dict.fromkeys(key for file in files for key in file.keys):
        values = typed_labels([file.keys.get(key, "") for file in files])
        for file, value in zip(files, values, strict=True):
            file.keys[key] = value
    return sorted(files, key=_natural_order)


def _natural_order(file: File) -> tuple[list[Any], str]:
    """Return a sort key that compares the runs of digits in a name as numbers."""
    parts: list[Any] = re.split(r"([0-9]+)", file.name)
    parts[1::2] = map(int, parts[1::2])
    return parts, file.name
