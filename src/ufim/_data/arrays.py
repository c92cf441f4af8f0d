"""Make transactions from dense matrices, SciPy's sparse ones and bare CSR arrays.

A sample of a dense matrix decides how it is held: as dense columns if it is mostly scores, and
otherwise as CSR arrays. The caller's arrays are always copied.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._data import tuning
from ufim._data.builder import Builder
from ufim._data.csr import group_by_row
from ufim._data.dense import are_probabilities, checked_dense, from_scores, suits_dense
from ufim._data.encoding import encode_integers
from ufim._data.entries import BLOCK_CELLS, DenseEntries, SparseEntries
from ufim._data.labels import Items, declared
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions
from ufim._data.validation import ROW_NUMBER, PlaceOf, Policy, checked, checked_and_sorted
from ufim._data.values import as_probabilities, prepared

_MOST_UNUSED_ITEMS = 1 << 20  # in a wider sparse matrix, only the columns in use become items


def from_array(array: Any, items: Items, asked: Layout, *, n_threads: int = 1) -> Transactions:
    """Take a dense matrix, as the options `transpose`, `values` and `missing` say."""
    policy = Policy(asked.missing, asked.duplicates)
    found = from_matrix(prepared(array, asked), items, policy, n_threads)
    return found._replace(layout=asked._replace(format="wide"))


def from_matrix(matrix: Any, items: Items, policy: Policy, n_threads: int = 1) -> Transactions:
    """Take a dense matrix with a row for each transaction; masked cells are missing."""
    _check_matrix(matrix)
    n_rows, n_columns = matrix.shape
    check_size(n_rows, n_columns)
    labels = tuple(range(n_columns)) if items is None else declared(items, n_columns)
    if hasattr(matrix, "filled"):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    if matrix.size and matrix.dtype == bool:
        return _from_flags(matrix, labels)
    if suits_dense(matrix[:: matrix.size // tuning.DENSITY_SAMPLE_CELLS + 1]):
        return from_scores(matrix, labels, policy, n_threads)
    step = max(BLOCK_CELLS // max(n_columns, 1), 1)
    blocks = (np.require(matrix[at : at + step], float, "A") for at in range(0, n_rows, step))
    return from_blocks(blocks, n_rows, labels, policy)


def _from_flags(matrix: NDArray[np.bool_], labels: tuple[Any, ...]) -> Transactions:
    """Take a one-hot matrix, in which NumPy skips the false cells many at a time."""
    check_size(len(matrix), len(labels), int(np.count_nonzero(matrix)))
    by_columns = matrix.flags.f_contiguous
    lines = matrix.T if by_columns else matrix
    cells = np.flatnonzero(lines)
    line = (cells // lines.shape[1]).astype(np.int32)
    place = (cells - line * np.intp(lines.shape[1])).astype(np.int32)
    rows, codes = (place, line) if by_columns else (line, place)
    csr = group_by_row(rows, codes, np.broadcast_to(1.0, len(rows)), len(matrix))
    return Transactions(SparseEntries(*csr), labels)


def from_blocks(
    blocks: Iterable[NDArray[np.float64]],
    n_rows: int,
    labels: tuple[Any, ...],
    policy: Policy,
    place: PlaceOf = ROW_NUMBER,
) -> Transactions:
    """Take a dense matrix as consecutive blocks of rows."""
    blocks = iter(blocks)
    first = next(blocks, np.empty((0, len(labels))))
    if suits_dense(first):
        entries, start = DenseEntries(n_rows, len(labels), np.float64), 0
        for block in chain([first], blocks):
            entries.matrix[start : start + len(block)] = block
            start += len(block)
        return checked_dense(entries, labels, policy, place)
    n_expected = int(np.count_nonzero(first)) * n_rows // max(len(first), 1)
    builder = Builder(n_rows, 2 * n_expected + first.size)
    for block in chain([first], blocks):
        builder.add_matrix(block)
    csr = builder.finish()
    if not are_probabilities(csr[2]):
        return checked(csr, labels, policy, place)
    check_size(n_rows, len(labels), len(csr[2]))
    return Transactions(SparseEntries(*csr), labels)


def from_sparse(matrix: Any, items: Items, asked: Layout) -> Transactions:
    """Take a SciPy sparse matrix or array, as the options `transpose` and `values` say."""
    _check_matrix(matrix)
    if asked.values == "logits":
        raise ValueError(
            "a sparse matrix leaves out zeros, but a logit of 0 is a probability of 0.5; pass "
            "matrix.toarray() if that is meant"
        )
    matrix = matrix.T if asked.transpose else matrix
    n_rows, n_columns = matrix.shape
    check_size(n_rows)
    if items is not None:
        items = declared(items, n_columns)
    elif n_columns <= max(matrix.nnz, _MOST_UNUSED_ITEMS):
        items = range(n_columns)
    if matrix.format in ("coo", "dok"):  # tocsr() would add their repeated entries up
        matrix = matrix.tocoo()
        rows, positions = matrix.row.astype(np.int32), np.arange(matrix.nnz, dtype=np.int32)
        values = np.require(matrix.data, float, "A")
        indptr, order, values = group_by_row(rows, positions, values, n_rows)
        columns = matrix.col.take(order)
    else:
        matrix = matrix.tocsr()
        indptr, columns, values = matrix.indptr, matrix.indices, matrix.data
    found = from_csr(indptr, columns, as_probabilities(values, asked.values), items, asked)
    return found._replace(layout=asked._replace(format="wide"))


def from_csr(indptr: Any, indices: Any, data: Any, items: Items, asked: Layout) -> Transactions:
    """Take CSR arrays, which are copied. Without `items`, the indices are the labels."""
    policy = Policy(asked.missing, asked.duplicates)
    bounds = _vector(indptr, "indptr", "iu").astype(np.int64)
    columns = _vector(indices, "indices", "iu")
    values = _vector(data, "probabilities", "biuf").astype(np.float64)
    check_size(len(bounds) - 1, 0, len(columns))
    if len(columns) != len(values):
        raise ValueError(f"there are {len(columns)} indices and {len(values)} probabilities")
    if bounds[:1].tolist() != [0] or bounds[-1] != len(columns) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"indptr must run from 0 to the {len(columns)} entries, and never fall")
    if items is None:
        encoded = encode_integers([columns])
        check_size(n_items=encoded.n_distinct)
        return checked_and_sorted((bounds, encoded.codes, values), encoded.labels(), policy)
    labels = items if isinstance(items, range) else declared(items)
    if len(columns) and not 0 <= columns.min() <= columns.max() < len(labels):
        at = ((columns < 0) | (columns >= len(labels))).argmax()
        raise ValueError(f"indices[{at}] is {columns[at]}, but there are {len(labels)} items")
    return checked((bounds, columns.astype(np.int32), values), labels, policy)


def _vector(values: ArrayLike, name: str, kinds: str) -> NDArray[Any]:
    vector = np.asarray(values)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {vector.shape}")
    if len(vector) and vector.dtype.kind not in kinds:
        wanted = "real numbers" if "f" in kinds else "integers"
        raise TypeError(f"{name} must hold {wanted}, not {vector.dtype}")
    return vector


def _check_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise ValueError(
            f"the array has shape {matrix.shape}; it must be 2-D, with a row for each "
            "transaction and a column for each item"
        )
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"probabilities must be real numbers or bools, not {matrix.dtype}")
