"""The options that say how a file is read, and reading it."""

from __future__ import annotations

import sys
from typing import Any

import ufim
from ufim.cli.grammar import given, option, switch


def character(text: str) -> str:
    """Parse a separator; a tab is hard to type."""
    return "\t" if text in ("\\t", "tab") else text


READ = {
    "format": option("the input's format (default: told from its content)", "NAME"),
    "encoding": option("the text encoding, such as cp1252", "NAME"),
    "separator": option("what separates columns or items; 'tab' for a tab", "CHAR", character),
    "transaction": option("the column that names each row's transaction", "COLUMN"),
    "item": option("a long table's column of items", "COLUMN"),
    "probability": option("a long table's column of probabilities", "COLUMN"),
    "timestamps": switch("each line starts with a timestamp"),
    "missing": option("'absent' reads empty cells and NaN as 0", "HOW"),
    "duplicates": option("merge an item's repeats in a transaction: max or noisy_or", "HOW"),
}


def read(options: dict[str, Any]) -> ufim.Database:
    source = sys.stdin.buffer if options["file"] == "-" else options["file"]
    return ufim.read(source, **given(options, READ))
