"""The library's errors as one line in the command line's own terms."""

from __future__ import annotations

import re

from ufim._results.output.escaping import printable
from ufim.cli.grammar import UsageError, flag
from ufim.cli.options import MINE, RULES
from ufim.cli.reading import READ

_NAMES = [*READ, *MINE, *RULES]
_VALUE = r"""(?:"[^"]*"|'[^']*'|\.\.\.|-?\w+(?:\.\d+)?)"""
# Names such as "item" and "missing" are also plain words, so those count only before "=",
# or as the subject that a message opens with.
_UNMISTAKABLE = [name for name in _NAMES if "_" in name] + ["tau"]
_FUNCTIONS = {"ufim.stream": "--stream", "ufim.count": "--count"}


def explain(error: BaseException, arguments: list[str]) -> str:
    """Return what went wrong in a run with these arguments."""
    message = " ".join(line.strip() for line in str(error).splitlines())
    if isinstance(error, OSError) and error.filename is not None:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryError):
        message = "out of memory: raise the threshold, or use --max-len, --top-k or --stream"
    elif not isinstance(error, ValueError | TypeError | OSError | Warning):
        message = f"{type(error).__name__}: {message}"
    elif not isinstance(error, UsageError):
        message = with_flags(message, arguments)
    return printable(message)


def with_flags(message: str, arguments: list[str] | tuple[()] = ()) -> str:
    """Respell ``min_count`` as ``--min-count`` and ``missing="absent"`` as ``--missing absent``.

    Quoted labels, and paths among the `arguments`, stay as they are.
    """
    paths = [re.escape(a) for a in arguments if re.search(r"[A-Za-z].*[./]|/", a)]
    untouched = "|".join([*paths, r"(?<!\w)'[^']*'", r'"[^"]*"'])
    pattern = (
        rf"{untouched}"
        rf"|\b(?P<name>{'|'.join(_NAMES)})=(?P<value>{_VALUE})?"
        rf"|\b(?P<bare>{'|'.join(_UNMISTAKABLE)}|^(?:{'|'.join(_NAMES)})(?=:| must))\b"
        rf"|(?P<function>{'|'.join(map(re.escape, _FUNCTIONS))})\b(?:\(\))?"
    )
    return re.sub(pattern, _respelled, message)


def _respelled(match: re.Match[str]) -> str:
    if match["function"]:
        return _FUNCTIONS[match["function"]]
    if not (name := match["name"] or match["bare"]):
        return match[0]
    if match["value"] in (None, "True"):
        return flag(name)
    return f"{flag(name)} " + re.sub(r"""^["']([\w-]+)["']$""", r"\1", match["value"])
