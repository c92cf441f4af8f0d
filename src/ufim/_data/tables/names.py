"""The well-known names of columns. They are frozen: a new layout gets an option, not a name."""

import re
from enum import Enum
from typing import Any

from ufim._data.labels import clean_text

# What may follow a name without changing its meaning: order_no, ProductName.
_SUFFIX = "(?:id|no|nr|num|number|index|key|code|name|description)?"


class Hint(Enum):
    """What a column's name says of it. The first whose pattern fits the folded name counts."""

    UNNAMED = r"|unnamed:\d+|indexlevel\d+"  # as pandas and R write their row names
    TRANSACTION = f"(?:transaction|trans|txn|tx){_SUFFIX}|tid"
    OCCASION = (
        "(?:basket|order|invoice|receipt|bill|visit|image|img|photo|frame|session|sample"
        f"|document|doc|trip|encounter|admission|cart|ticket|purchase|checklist){_SUFFIX}"
    )
    # Who or where: such a one may have several transactions.
    OWNER = f"(?:user|customer|member|patient|site|file){_SUFFIX}|.*path"
    ROW = f"id|index|no|nr|(?:row|record){_SUFFIX}"
    # Three names for a long table's items, of which the first is the surest.
    ITEM = rf"item(?:s|\(s\))?{_SUFFIX}"
    PRODUCT = f"(?:products?|sku|tags?|species){_SUFFIX}|stockcode"
    CLASS = f"(?:labels?|class|category){_SUFFIX}"
    PROBABILITY = "probability|probabilities|probs?|proba"
    SCORE = (
        "confidences?|confs?|confidencescore|scores?|p"
        r"|(?:conf|confidence|score|prob|probability)?\(?(?:percent|percentage|pct|%)\)?"
    )
    # How often a row occurs, or how much of an item there is, which may be none.
    WEIGHT = "weight|count|frequency|freq|existence"
    AMOUNT = "value|presen(?:t|ce)|detected|observed|abundance|quantity|qty|counts"
    TIME = (
        "(?:.*(?:date|time|timestamp|edat)|day|week|month|year|hour|start|begin|end"
        r"|ts|dt|tdat|datum|offset)(?:\(s\))?"
    )
    NOTE = (
        ".*(?:remark|comment|note|description|name|title|text|url|split|label|class|target"
        "|truth|group)s?"
    )
    OTHER = ".*"


KEYS = (Hint.TRANSACTION, Hint.OCCASION, Hint.OWNER, Hint.ROW)
OCCASIONS = KEYS[:2]  # which name transactions, where a user or a site may have several
ITEMS = (Hint.ITEM, Hint.PRODUCT, Hint.CLASS)
SCORES = (Hint.PROBABILITY, Hint.SCORE)

_HINTS = re.compile("|".join(f"(?P<{hint.name}>{hint.value})" for hint in Hint), re.DOTALL)
_ENDS_IN_ID = re.compile(r"(?i:t?id)|.*(?:[ _.-](?i:id)|[a-z]I[Dd])")
# Folded names of a basket's places: "Item 3", and those that just number a column, as R's V3.
ITEM_SLOT = re.compile(r"(?:item|product)s?(?:\(s\)|\d+)")
SLOT = re.compile(rf"{ITEM_SLOT.pattern}|(?:v|column|col)\d+")
NAMED_BY_R = re.compile("[VX][0-9]+")  # R pads the rows of such columns with NA
_PUNCTUATION = re.compile(r"[\s_.-]")


def folded(name: Any) -> str:
    """Reduce a column's name to what matters: Image_ID and "image id" are the same."""
    return _PUNCTUATION.sub("", clean_text(str(name)).casefold())


def hint_of(name: Any) -> Hint:
    """Return what a name says of its column."""
    found = _HINTS.fullmatch(folded(name))
    hint = Hint[str(found and found.lastgroup)]
    return Hint.OWNER if hint in (Hint.OTHER, Hint.NOTE) and ends_in_id(name) else hint


def ends_in_id(name: Any) -> bool:
    """Whether a name is like id, user_id or userId, which no item is called."""
    return isinstance(name, str) and bool(_ENDS_IN_ID.fullmatch(name))


def record_fields(names: tuple[Any, ...], floats: tuple[Any, ...]) -> tuple[Any, Any] | None:
    """Return which fields of a record are its item, and its probability or None, if that is plain.

    `floats` names those that hold floats.
    """
    scores = [name for name in names if hint_of(name) in SCORES]
    scores = scores or (list(floats) if len(names) == 2 else [])
    items = [name for name in names if hint_of(name) in ITEMS]
    if len(names) == 2 and len(scores) == 1:
        items = [name for name in names if name not in scores]
    if len(items) != 1 or len(scores) > 1 or (not scores and len(names) > 1):
        return None
    return items[0], scores[0] if scores else None
