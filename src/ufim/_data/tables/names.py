"""The names that people give to a table's key columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ufim._data.labels import clean_text

_OF = "(?:id|no|nr|number|index|key|code|name|description)"
_THINGS = (
    "basket|order|invoice|receipt|image|img|file|session|sample|document|doc|record|row"
    "|user|customer|member|patient"
)

# For each role: the plain names, which win, then the names that also serve.
USUAL = {
    "transaction": (
        re.compile(f"(?:transaction|trans|txn|tx){_OF}?|tid"),
        re.compile(f"id|index|(?:{_THINGS}){_OF}?"),
    ),
    "item": (
        re.compile(f"item{_OF}?"),
        re.compile(f"(?:label|product|class|category|tag|sku){_OF}?"),
    ),
    "probability": (
        re.compile("probability|prob|proba"),
        re.compile("confidence|conf|confidencescore|score|p"),
    ),
}
_DESCRIBES = re.compile(
    ".*(?:remark|comment|note|description|name|title|text|path|url|date|time|split|label|class"
    "|target|truth)s?"
)
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_ENDS_IN_ID = re.compile(r".*(?:[ _.-](?i:id)|[a-z]I[Dd])")


class Choice(NamedTuple):
    """What the caller said about a table: its layout ("wide" or "long") and its key columns."""

    layout: str | None = None
    transaction: Any = None
    item: Any = None
    probability: Any = None


def folded(name: Any) -> str:
    """Reduce a column's name to what matters: Image_ID and "image id" are the same."""
    return re.sub(r"[\s_.-]", "", clean_text(str(name)).casefold())


def usual(role: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the folded names that fit a role best."""
    for pattern in USUAL[role]:
        if found := [at for at, name in enumerate(names) if pattern.fullmatch(name)]:
            return found
    return []


def is_unnamed(name: Any) -> bool:
    """Whether a column has no name, or the one that pandas gives to a saved index."""
    return isinstance(name, str) and bool(_UNNAMED.fullmatch(name))


def names_ids(name: Any) -> bool:
    """Whether a column's name says that it identifies rows."""
    return isinstance(name, str) and bool(
        is_unnamed(name) or _ENDS_IN_ID.fullmatch(name) or usual("transaction", [folded(name)])
    )


def describes(name: Any) -> bool:
    """Whether a column's name says that its text is about the rows, and not a mark for an item."""
    return bool(_DESCRIBES.fullmatch(folded(name)))
