"""The probabilities of a database: a matrix with a row for each transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, expand, offsets_of
from ufim._data.csr import itemset_probabilities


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
        return self

    def frozen(self) -> SparseEntries:
        for array in self:
            array.setflags(write=False)
        return self

    def take(self, rows: NDArray[np.intp]) -> SparseEntries:
        """The rows at these non-negative positions, which may repeat."""
        starts = self.indptr[rows]
        indptr, cells = expand(starts, self.indptr[rows + 1] - starts)
        return SparseEntries(indptr, self.indices[cells], self.data[cells])

    def recoded(self, new_codes: Codes, n_items: int) -> SparseEntries:
        """The same rows among `n_items` items, of which the i-th is now ``new_codes[i]``."""
        return self._replace(indices=new_codes[self.indices])

    def product(self, codes: Codes, n_items: int) -> NDArray[np.float64]:
        """For each row, the product of its probabilities of these distinct items."""
        position = np.full(n_items, len(codes), np.int32)
        position[codes] = np.arange(len(codes))
        return itemset_probabilities(*self, position, len(codes))


Entries = SparseEntries


def concat(parts: Sequence[Entries]) -> Entries:
    """The rows of matrices that have the same items, one after another."""
    indptrs, indices, data = zip(*(part.sparse() for part in parts), strict=True)
    lengths = np.concatenate(list(map(np.diff, indptrs)))
    return SparseEntries(offsets_of(lengths), np.concatenate(indices), np.concatenate(data))
