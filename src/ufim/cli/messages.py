"""The library's errors and titles, in the command line's own terms."""

import ast
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from ufim._data.layout import UnclearLayout, requested
from ufim._results.output.escaping import printable
from ufim.cli.options import CONTRAST, MINE, READ, RULES, UsageError, flag

_NAMES = [*(READ | MINE | RULES | CONTRAST), "rows", "level"]
_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A Python literal: text, a list or tuple, an ellipsis, a number or a word.
_VALUE = rf"""{_TEXT}|[\[(](?:{_TEXT}|[^][()'"])*[])]|\.\.\.|-?\d[\d.]*e[-+]?\d+|-?\w+(?:\.\d+)?"""
# Names such as "item" and "missing" are also plain words, so those count only before "=",
# or as the subject that a message opens with.
_UNMISTAKABLE = [name for name in _NAMES if "_" in name] + ["tau", "alpha"]


def explain(error: BaseException, arguments: list[str]) -> str:
    """Return what went wrong in a run with these arguments."""
    if isinstance(error, UnclearLayout):
        profile = [*error.profile[:-1], *map(with_flags, error.profile[-1:])]
        unclear = UnclearLayout(with_flags(error.doubt, arguments), error.readings, profile)
        return "\n".join(map(printable, unclear.explain(partial(_command, arguments)).splitlines()))
    message = " ".join(line.strip() for line in str(error).splitlines())
    if isinstance(error, MemoryError):
        message = "out of memory: raise the threshold, or lower --max-len, --top-k or -k"
    elif isinstance(error, OSError) and error.filename is not None:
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
        rf"{untouched}|ufim\.(?P<function>stream|count)\b(?:\(\))?"
        rf"|\b(?P<name>{'|'.join(_NAMES)})=(?P<value>{_VALUE})?"
        rf"|\b(?P<bare>{'|'.join(_UNMISTAKABLE)}|^(?:{'|'.join(_NAMES)})(?=:| must))\b"
    )
    return re.sub(pattern, _respelled, message)


def _respelled(match: re.Match[str]) -> str:
    """Return the command line's words for one match of the pattern in `with_flags`."""
    name, value = match["name"] or match["bare"], match["value"]
    if name is None:
        return f"--{match['function']}" if match["function"] else match[0]
    if value is None:
        return flag(name)
    try:
        return _spelled(name, ast.literal_eval(value))
    except (ValueError, SyntaxError):  # a word that stands for a value
        return f"{flag(name)} {value}"


def _spelled(name: str, value: Any) -> str:
    """Return what to type in a shell for a keyword argument with a value."""
    if name == "bins":
        return f"--bins {shlex.join(_bins_as_words(value))}"
    if name == "clusters" and value is False:
        return "--clusters none"
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    values = value if isinstance(value, list | tuple) else [value]
    words = [{None: "none", ...: "...", "\t": "tab"}.get(word, str(word)) for word in values]
    if any(word.startswith("-") for word in words):  # which would be taken for an option
        return " ".join(f"{flag(name)}={shlex.quote(word)}" for word in words)
    return f"{flag(name)} {shlex.join(words)}"


def _bins_as_words(bins: Any) -> list[str]:
    if isinstance(bins, dict):
        return [f"{column}={_bins_as_words(given)[0]}" for column, given in bins.items()]
    if isinstance(bins, list | tuple):
        return ["".join(f"{cut}," for cut in bins)]
    return ["none" if bins is False else str(bins)]


def _command(arguments: Sequence[str], reading: Mapping[str, Any]) -> str:
    """Return the whole command that chooses a reading."""
    # Given twice, any other option takes its last value; these would take both.
    replaced = {flag(name) for name in reading if READ[name].get("action") == "extend"}
    # A column that gets a role is no item, so there is nothing left for --exclude to name.
    layout = requested(**reading)
    columns = set(map(str, [*layout.ignore, *layout.model_columns, *(layout.transaction or ())]))
    starts = [at for at, word in enumerate(arguments) if at == 0 or re.match("--?[a-z]", word)]
    kept: list[str] = []
    for start, stop in pairwise([*starts, len(arguments)]):
        words, name = arguments[start:stop], arguments[start].partition("=")[0]
        if name == "--exclude":
            words = [word for word in words if word.removeprefix("--exclude=") not in columns]
        if name not in replaced and words != ["--exclude"]:
            kept += words
    return " ".join(["ufim", shlex.join(kept), *(_spelled(*pair) for pair in reading.items())])
