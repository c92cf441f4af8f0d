"""Item labels and transaction ids: their types, their order and how messages show them.

A label is any hashable value. Inside ufim an item is its *code*, the position of its label among
the database's items, and `arrange` assigns those. Labels from a file are cleaned and typed here.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._data.limits import check_size

Items = Iterable[Any] | None  # the option `items`
ItemLabels = tuple[Any, ...]  # of a database's items, in the order of their codes

MOST_LISTED = 12  # values in a message
_MOST_SHOWN = 60  # characters of each
_MOST_COMPARED = 10_000  # items, for a spelling that is close
_INTEGER_OR_EMPTY = re.compile(r"0|-?[1-9][0-9]{0,39}|")
_PLAIN_BYTES = bytes(range(ord(" "), ord("~") + 1)).replace(b'"', b"\xff")


def native(label: Any) -> Any:
    """Return a NumPy scalar as the Python object that it stands for."""
    if isinstance(label, np.generic) and not isinstance(label, np.datetime64 | np.timedelta64):
        return label.item()
    return label


def whole(label: Any) -> Any:
    """Undo what a missing value does to a column of integers: it turns them into floats."""
    label = native(label)
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return None if isinstance(label, float) and label != label else label  # NaN


def shortened(text: str, width: int = _MOST_SHOWN) -> str:
    """Leave out the middle of a text longer than `width`. Labels often differ at the end."""
    end = (width - 3) // 2
    return text if len(text) <= width else f"{text[:end]}...{text[-end:]}"


def shown(value: Any) -> str:
    """Quote a value for a message: short, and with control characters escaped."""
    return shortened(repr(native(value)))


def listed(values: Sequence[Any]) -> str:
    """Quote the first few values for a message."""
    more = ", ..." if len(values) > MOST_LISTED else ""
    return ", ".join(map(shown, values[:MOST_LISTED])) + more


def unknown_item(label: Any, items: Sequence[Any]) -> str:
    """Say that a label is none of the items, and which may have been meant."""
    from difflib import get_close_matches

    # Comparing two texts takes the square of their length, so long ones are cut first.
    by_text = {shortened(str(item)).casefold(): item for item in items[:_MOST_COMPARED]}
    if close := get_close_matches(shortened(str(label)).casefold(), by_text, 1):
        return f"unknown item {shown(label)}; did you mean {shown(by_text[close[0]])}?"
    return f"unknown item {shown(label)}; the items are {listed(items) or 'none'}"


def declared(items: Iterable[Any], n_columns: int | None = None) -> tuple[Any, ...]:
    """Check labels that come in an order of the caller's own."""
    if isinstance(items, str | bytes):
        raise TypeError(f"items must be a list of labels, not the single text {shown(items)}")
    labels = tuple(map(native, items))
    check_size(n_items=len(labels))
    if n_columns is not None and len(labels) != n_columns:
        raise ValueError(f"items has {len(labels)} labels for {n_columns} columns; give one each")
    if len(set(labels)) != len(labels):
        repeated = Counter(labels).most_common(1)[0][0]
        raise ValueError(f"two items are named {shown(repeated)}; rename or remove one")
    return labels


def arrange(labels: Sequence[Any], items: Items = None) -> tuple[tuple[Any, ...], Codes]:
    """Return the database's items, sorted unless given, and each label's position among them.

    Equal labels share a position, and None has -1.
    """
    if items is labels:
        return tuple(labels), np.arange(len(labels), dtype=np.int32)
    if items is None:
        distinct = dict.fromkeys(labels)
        distinct.pop(None, None)
        check_size(n_items=len(distinct))
        are_alike = set(map(type, distinct)) in ({int}, {str})
        ordered = tuple(sorted(distinct, key=None if are_alike else _order_across_types))
    else:
        ordered = declared(items)
    position = dict(zip(ordered, range(len(ordered)), strict=True))
    position[None] = -1
    try:
        return ordered, np.fromiter(map(position.__getitem__, labels), np.int32, len(labels))
    except KeyError as error:
        label = shown(error.args[0])
        raise ValueError(f"the data holds {label}, which is not in items; add it there") from None


def _order_across_types(label: Any) -> tuple[Any, ...]:
    """Numbers come first, and then texts, tuples and all others."""
    if isinstance(label, int | float | str):
        return isinstance(label, str), label
    if isinstance(label, tuple):
        return 2, [_order_across_types(part) for part in label]
    return 3, type(label).__name__, str(label)


def clean_text(text: str) -> str:
    """Remove what a reader would not see: padding, and how spaces and accents are stored."""
    return unicodedata.normalize("NFC", text.strip("\0\ufeff").strip().replace("\xa0", " "))


def unquoted(text: str) -> str:
    """Remove the quotes round a CSV field."""
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"')
    return text


def unpacked(packed: bytes) -> list[str]:
    """Split UTF-8 texts that native code has ended with the byte 0xFF."""
    return packed.decode(errors="surrogateescape").split("\udcff")[:-1]


def is_plain_ascii(packed: bytes) -> bool:
    """Whether texts are printable ASCII without quotes, so that trimming is all they can need."""
    return not packed.translate(None, _PLAIN_BYTES)


def labels_from_file(packed: bytes) -> list[Any]:
    """Clean packed texts, and give them their type."""
    texts = unpacked(packed)
    if not is_plain_ascii(packed) or b" \xff" in packed or b"\xff " in b"\xff" + packed:
        texts = [clean_text(unquoted(text.strip())) for text in texts]
    return typed_labels(texts)


def typed_labels(texts: list[str]) -> list[Any]:
    """Return texts from a file as integers if all are plain ones; an empty one is None."""
    if all(map(_INTEGER_OR_EMPTY.fullmatch, texts)):
        return [int(text) if text else None for text in texts]
    return [text or None for text in texts]


def ids_from_file(packed: bytes) -> NDArray[Any]:
    """As `labels_from_file`, for transaction ids."""
    return as_ids(labels_from_file(packed))


def as_ids(labels: Sequence[Any]) -> NDArray[Any]:
    """Put labels in an array of integers if they fit one, and otherwise of objects."""
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    are_plain = set(map(type, labels)) <= {int, str}
    return as_objects(labels if are_plain else list(map(_without_pandas, labels)))


def ids_as_objects(ids: NDArray[Any]) -> NDArray[Any]:
    """Like ``astype(object)``, which would make integers of times finer than Python's."""
    if ids.dtype.kind not in "mM":
        return ids.astype(object, copy=False)
    coarse = ids.astype(f"{ids.dtype.kind}8[us]")
    return np.where(coarse == ids, coarse.astype(object), as_objects(ids))


def joined_ids(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Put ids one after another, as objects if the parts differ in kind."""
    are_alike = len({part.dtype.kind for part in parts}) == 1
    return np.concatenate(parts if are_alike else list(map(ids_as_objects, parts)))


def as_objects(values: Collection[Any]) -> NDArray[Any]:
    """Put values in a vector as they are, even lists, of which numpy.array would make a matrix."""
    return np.fromiter(values, object, len(values))


def _without_pandas(label: Any) -> Any:
    """Return an id as a value that can be unpickled without pandas, whatever its unit of time."""
    if isinstance(label, tuple):
        return tuple(map(_without_pandas, label))
    if not type(label).__module__.startswith("pandas"):
        return label
    if type(label).__name__ in ("NAType", "NaTType"):
        return None
    if getattr(label, "nanosecond", 0) or getattr(label, "nanoseconds", 0):
        return label.to_numpy()
    convert = getattr(label, "to_pydatetime", None) or getattr(label, "to_pytimedelta", None)
    return convert() if convert else str(label)
