"""The probabilities of a database: a matrix with a row for each transaction.

It is held as compressed sparse rows or, where most cells are above zero, as a column for each item.
Both forms have the same methods, so that only the kernels need tell them apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ufim._base.ragged import Codes, expand, offsets_of
from ufim._base.runtime import empty_block
from ufim._data.csr import Builder
from ufim._data.reducers import row_products

# Matrices are taken a block at a time: the block stays in the cache, and Ctrl-C is heard.
BLOCK_CELLS = 1 << 17
# With fewer cells above zero than this, sparse rows are the smaller and the quicker to search.
LEAST_DENSITY = 0.25

_PADDING = 16  # values: columns start at cache lines, and the kernels may read whole vectors
_CACHE_SET_BYTES = 4096  # addresses this far apart compete for one place in the cache


class SparseEntries(NamedTuple):
    """Compressed sparse rows. Values are in (0, 1], and a row's items in no order."""

    indptr: NDArray[np.int64]
    indices: Codes
    data: NDArray[np.float64]

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_entries(self) -> int:
        """How many probabilities are above zero."""
        return len(self.data)

    def sparse(self) -> SparseEntries:
        """Return the same matrix as compressed sparse rows."""
        return self

    def frozen(self) -> SparseEntries:
        """Make the arrays read-only, and return these same entries."""
        for array in self:
            array.setflags(write=False)
        return self

    def take(self, rows: NDArray[np.intp]) -> SparseEntries:
        """Return the rows at these non-negative positions, which may repeat."""
        starts = self.indptr[rows]
        indptr, cells = expand(starts, self.indptr[rows + 1] - starts)
        return SparseEntries(indptr, self.indices[cells], self.data[cells])

    def recoded(self, new_codes: Codes, n_items: int) -> SparseEntries:
        """Return the same rows among `n_items` items, of which the i-th is now ``new_codes[i]``."""
        return self._replace(indices=new_codes[self.indices])

    def product(self, codes: Codes, n_items: int) -> NDArray[np.float64]:
        """Return each row's product of its probabilities of these distinct items, in this order."""
        return row_products(self, codes, n_items)

    def row_lengths(self) -> NDArray[np.int64]:
        """Count how many items are above zero in each row."""
        return np.diff(self.indptr)

    def values(self) -> Iterator[NDArray[np.floating[Any]]]:
        """Yield the probabilities above zero, in no order, as vectors that are not empty."""
        for start in range(0, self.n_entries, BLOCK_CELLS):
            yield self.data[start : start + BLOCK_CELLS]


class DenseEntries:
    """A column of float32 or float64 for each item, which a search reads where it lies.

    Values are in [0, 1]. ``columns[i]`` has item i's `n_rows` probabilities, and then some zeros.
    The methods are those of `SparseEntries`.
    """

    def __init__(self, n_rows: int, n_items: int, dtype: DTypeLike, pads: bool = True) -> None:
        """Make room, to be filled through `matrix`. Without `pads`, the caller writes the zeros."""
        size = np.dtype(dtype).itemsize
        stride = -(-n_rows // _PADDING) * _PADDING
        if stride * size % _CACHE_SET_BYTES == 0:
            stride += _PADDING
        memory = np.frombuffer(empty_block(max(n_items * stride, 1) * size), dtype)
        self.columns: NDArray[np.floating[Any]] = memory[: n_items * stride].reshape(-1, stride)
        self.n_rows = n_rows
        if pads:
            self.columns[:, n_rows:] = 0

    @classmethod
    def of(cls, matrix: NDArray[np.floating[Any]]) -> DenseEntries:
        """Copy a matrix of float32 or float64 that is known to hold probabilities."""
        entries = cls(len(matrix), matrix.shape[1], matrix.dtype)
        entries.matrix[...] = matrix
        return entries

    @property
    def matrix(self) -> NDArray[np.floating[Any]]:
        """A view with a row for each transaction."""
        return self.columns[:, : self.n_rows].T

    def blocks(self) -> Iterator[NDArray[np.floating[Any]]]:
        """Yield views of a few columns at a time, less the padding."""
        step = max(BLOCK_CELLS // self.columns.shape[1], 1)
        for start in range(0, len(self.columns), step):
            yield self.columns[start : start + step, : self.n_rows]

    @cached_property
    def n_entries(self) -> int:
        return sum(int(np.count_nonzero(block > 0)) for block in self.blocks())

    def sparse(self) -> SparseEntries:
        return compressed(self.matrix)

    def frozen(self) -> DenseEntries:
        self.columns.setflags(write=False)
        return self

    def take(self, rows: NDArray[np.intp]) -> DenseEntries:
        taken = DenseEntries(len(rows), len(self.columns), self.columns.dtype, pads=False)
        # With their padding the columns are contiguous, so NumPy need not copy them or the result.
        padded = np.resize(rows, taken.columns.shape[1])
        self.columns.take(padded, axis=1, out=taken.columns, mode="clip")
        taken.columns[:, len(rows) :] = 0
        return taken

    def recoded(self, new_codes: Codes, n_items: int) -> Entries:
        if len(new_codes) < LEAST_DENSITY * n_items:
            return self.sparse().recoded(new_codes, n_items)
        if np.array_equal(new_codes, np.arange(n_items)):
            return self
        moved = DenseEntries(self.n_rows, n_items, self.columns.dtype)
        moved.columns[np.setdiff1d(np.arange(n_items), new_codes)] = 0
        moved.columns[new_codes] = self.columns
        return moved

    def product(self, codes: Codes, n_items: int) -> NDArray[np.float64]:
        return row_products(self, codes, n_items)

    def row_lengths(self) -> NDArray[np.int64]:
        return np.asarray(np.count_nonzero(self.matrix, axis=1), np.int64)

    def values(self) -> Iterator[NDArray[np.floating[Any]]]:
        for block in self.blocks():
            possible = block > 0
            if possible.any():
                yield block.ravel() if possible.all() else block[possible]


Entries = SparseEntries | DenseEntries


def suits_dense(sample: NDArray[Any]) -> bool:
    """Return whether a matrix with such rows is quicker and smaller dense than as CSR arrays."""
    n_possible = np.count_nonzero(sample)
    is_uncertain = np.count_nonzero(sample == 1) < n_possible
    return bool(is_uncertain and n_possible >= LEAST_DENSITY * sample.size)


def exact_dtype(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """Return float32 if it holds every number of this type exactly, and otherwise float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def compressed(matrix: NDArray[Any]) -> SparseEntries:
    """Return the cells of a matrix that are not zero, unchecked."""
    height = max(BLOCK_CELLS // max(matrix.shape[1], 1), _PADDING)
    n_expected = int(np.count_nonzero(matrix[:: _PADDING * 4] != 0)) * _PADDING * 5
    builder = Builder(len(matrix), n_expected + BLOCK_CELLS)
    for start in range(0, len(matrix), height):
        builder.add_matrix(np.require(matrix[start : start + height], np.float64, "A"))
    return SparseEntries(*builder.finish())


def concat(parts: Sequence[Entries]) -> Entries:
    """Join the rows of matrices that have the same items, one after another."""
    matrices = [part.matrix for part in parts if isinstance(part, DenseEntries)]
    if len(matrices) == len(parts):
        dtype = np.result_type(*{matrix.dtype for matrix in matrices})
        joined = DenseEntries(sum(map(len, matrices)), matrices[0].shape[1], dtype)
        np.concatenate(matrices, out=joined.matrix)
        return joined
    indptrs, indices, data = zip(*(part.sparse() for part in parts), strict=True)
    lengths = np.concatenate(list(map(np.diff, indptrs)))
    return SparseEntries(offsets_of(lengths), np.concatenate(indices), np.concatenate(data))
