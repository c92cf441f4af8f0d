"""How a keyword argument of the library is declared and spelled as an option."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterable
from typing import Any

CommandOptions = dict[str, Any]  # those that were given, by the library's names


class UsageError(ValueError):
    """The command line does not parse."""


def number(text: str) -> int | float:
    """Parse a count, which may be fractional for expected support."""
    value = float(text)
    return int(value) if value.is_integer() else value


def limit(text: str) -> int | float | None:
    """Parse a count, or "none" for no limit."""
    return None if text.lower() == "none" else number(text)


def option(help: str, metavar: str | None = None, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"help": help, "metavar": metavar, "type": type, **more}


def several(help: str, metavar: str) -> dict[str, Any]:
    """An option that takes one word or more, and may be repeated."""
    return option(help, metavar, nargs="+", action="extend")


def switch(help: str) -> dict[str, Any]:
    return {"help": help, "action": "store_true"}


def yes_or_no(help: str) -> dict[str, Any]:
    """A switch that ``--no-`` before its name turns off."""
    return {"help": help, "action": argparse.BooleanOptionalAction}


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword argument."""
    return "--" + name.replace("_", "-")


def spelled(name: str, value: Any) -> str:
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


def given(options: CommandOptions, names: Iterable[str]) -> CommandOptions:
    """Return those of the named keyword arguments that the user gave."""
    return {name: options[name] for name in names if name in options}
