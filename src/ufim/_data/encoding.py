"""Turn a column of labels into codes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoder import Encoder
from ufim._data.labels import as_ids, whole

# Native code gets this many values at a time, so that Ctrl-C is heard in between.
SLICE = 1 << 19


class Encoded(NamedTuple):
    """A code for each value. Codes count up from 0, in order of first appearance."""

    codes: NDArray[np.int32]
    n_distinct: int
    # Deferred, because few callers look at the ids of transactions.
    make_distinct: Callable[[], NDArray[Any]]
    missing_code: int = -1


def slices(pieces: Iterable[Any], target: NDArray[Any]) -> Iterator[tuple[Any, NDArray[Any]]]:
    """Cut a column's pieces to size, and pair each with its part of the target."""
    at = 0
    for piece in pieces:
        for start in range(0, len(piece), SLICE):
            part = piece if len(piece) <= SLICE else piece[start : start + SLICE]
            yield part, target[at : at + len(part)]
            at += len(part)


def encode_integers(pieces: list[NDArray[Any]]) -> Encoded:
    """Encode integers of any size by hashing, so that 2**40 costs no more than 2."""
    encoder, codes = Encoder(), np.empty(sum(map(len, pieces)), np.int32)
    for part, target in slices(pieces, codes):
        width = np.int32 if part.dtype == np.int32 else np.int64
        encoder.add_integers(np.require(part, width, ["C", "A"]), target)
    is_unsigned = any(piece.dtype == np.uint64 for piece in pieces)
    distinct = encoder.integers().view(np.uint64 if is_unsigned else np.int64)
    return Encoded(codes, len(distinct), partial(np.asarray, distinct))


def encode_objects(values: Iterable[Any]) -> Encoded:
    """Encode any hashable values; None and NaN are missing."""
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(whole(value), len(seen)) for value in values), np.int32)
    return Encoded(codes, len(seen), partial(as_ids, list(seen)), seen.get(None, -1))
