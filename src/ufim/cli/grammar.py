"""How a keyword argument of the library is declared and spelled as an option."""

from __future__ import annotations

from typing import Any


class UsageError(ValueError):
    """The command line does not parse."""


def number(text: str) -> int | float:
    """Parse a count, which may be fractional for expected support."""
    value = float(text)
    return int(value) if value.is_integer() else value


def option(help: str, metavar: str | None = None, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"help": help, "metavar": metavar, "type": type, **more}


def switch(help: str) -> dict[str, Any]:
    return {"help": help, "action": "store_true"}


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword argument."""
    return "--" + name.replace("_", "-")


def given(options: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments in one of the tables above that the user gave."""
    return {name: options[name] for name in table if name in options}
