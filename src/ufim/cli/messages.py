"""The library's errors and titles, in the command line's own terms."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from ufim._data.layout import UnclearLayout
from ufim._results.output.escaping import printable
from ufim._results.result import Result
from ufim.cli.grammar import UsageError, flag, spelled
from ufim.cli.options import CONTRAST, MINE, RULES, SURPRISING
from ufim.cli.reading import READ, command

_NAMES = [*(READ | MINE | RULES | SURPRISING | CONTRAST), "rows", "level"]
_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A Python literal: text, a list or tuple, an ellipsis, a number or a word.
_VALUE = rf"""{_TEXT}|[\[(](?:{_TEXT}|[^][()'"])*[])]|\.\.\.|-?\d[\d.]*e[-+]?\d+|-?\w+(?:\.\d+)?"""
# Names such as "item" and "missing" are also plain words, so those count only before "=",
# or as the subject that a message opens with.
_UNMISTAKABLE = [name for name in _NAMES if "_" in name] + ["tau", "alpha"]
_FUNCTIONS = {"ufim.stream": "--stream", "ufim.count": "--count"}


def summary(result: Result[Any]) -> str:
    """Return a result's title, with its notes."""
    title, notes = result._title_and_notes()
    return printable(" ".join([f"{title}." if notes else title, *map(with_flags, notes)]))


def explain(error: BaseException, arguments: list[str]) -> str:
    """Return what went wrong in a run with these arguments."""
    if isinstance(error, UnclearLayout):
        profile = [*error.profile[:-1], *map(with_flags, error.profile[-1:])]
        unclear = UnclearLayout(with_flags(error.doubt, arguments), error.readings, profile)
        return "\n".join(map(printable, unclear.explain(partial(command, arguments)).splitlines()))
    message = " ".join(line.strip() for line in str(error).splitlines())
    if isinstance(error, OSError) and error.filename is not None:
        message = f"{error.filename}: {error.strerror}"
    elif not isinstance(error, ValueError | TypeError | OSError | Warning):
        message = f"{type(error).__name__}: {message}"
    elif not isinstance(error, UsageError):
        message = with_flags(message, arguments)
    return printable(message)


def with_flags(message: str, arguments: Sequence[str] = ()) -> str:
    """Respell ``min_count`` as ``--min-count`` and ``missing="absent"`` as ``--missing absent``.

    Quoted labels, sets, code in backticks, and paths among the `arguments`, stay as they are.
    """
    paths = [re.escape(a) for a in arguments if re.search(r"[A-Za-z].*[./]|/", a)]
    untouched = "|".join([*paths, r"(?<!\w)'[^']*'", r'"[^"]*"', r"\{[^}]*\}", "`[^`]*`"])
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
    if (value := match["value"]) is None:
        return flag(name)
    try:
        return spelled(name, ast.literal_eval(value))
    except (ValueError, SyntaxError):  # a word that stands for a value
        return f"{flag(name)} {value}"
