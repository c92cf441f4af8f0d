"""Turn a column of labels into codes: small integers that count its distinct values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.encoder import number_integers
from ufim._data.labels import as_ids, as_objects, whole

# Native code gets this many values at a time: they stay in the cache, and Ctrl-C is heard.
_SLICE = 1 << 16


@dataclass(frozen=True)
class Encoded:
    """A code for each value. Codes count up from 0, in order of first appearance."""

    codes: NDArray[np.int32]
    n_distinct: int
    # Deferred, because few callers look at the ids of transactions.
    make_distinct: Callable[[], NDArray[Any]]
    missing_code: int = -1

    def labels(self) -> list[Any]:
        """Return the distinct values, in order of their codes."""
        return list(self.make_distinct().tolist())

    def ids(self) -> Callable[[], NDArray[Any]]:
        """Return what makes the distinct values into ids, without keeping the codes alive."""
        return partial(_plain_ids, self.make_distinct)

    @cached_property
    def first_rows(self) -> NDArray[np.intp]:
        """The row in which each code appears first."""
        highest = np.maximum.accumulate(self.codes)
        return highest.searchsorted(np.arange(self.n_distinct, dtype=np.int32))


def _plain_ids(make_distinct: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    distinct = make_distinct()
    return as_ids(distinct.tolist()) if distinct.dtype == object else distinct


def encode_integers(pieces: list[NDArray[Any]]) -> Encoded:
    """Encode integers of any size by hashing, so that 2**40 costs no more than 2."""
    slices = (piece[at : at + _SLICE] for piece in pieces for at in range(0, len(piece), _SLICE))
    widened = (np.require(part, np.int64, ["C", "A"]) for part in slices)
    codes, distinct = number_integers(widened, sum(map(len, pieces)))
    if any(piece.dtype == np.uint64 for piece in pieces):
        distinct = distinct.view(np.uint64)
    return Encoded(codes, len(distinct), partial(np.asarray, distinct))


def encode_objects(values: Iterable[Any]) -> Encoded:
    """Encode any hashable values; None and NaN are missing."""
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(whole(value), len(seen)) for value in values), np.int32)
    return Encoded(codes, len(seen), partial(np.asarray, as_objects(seen)), seen.get(None, -1))


def encode_together(parts: list[Encoded]) -> Encoded:
    """Encode the rows of several columns as tuples."""
    joint = parts[0]
    if len(parts) == 1:
        return joint
    for part in parts[1:]:
        joint = encode_integers([joint.codes.astype(np.int64) * part.n_distinct + part.codes])
    members = [(part.make_distinct, part.codes[joint.first_rows]) for part in parts]
    return Encoded(joint.codes, joint.n_distinct, partial(_tuples, members))


def _tuples(members: list[tuple[Callable[[], NDArray[Any]], NDArray[np.int32]]]) -> NDArray[Any]:
    columns = [make_distinct()[codes].tolist() for make_distinct, codes in members]
    return as_objects(list(zip(*columns, strict=True)))
