"""Make transactions from dense matrices, SciPy's sparse ones and bare CSR arrays.

A sample of a dense matrix decides how it is held: as dense columns if it is mostly scores, and
otherwise as CSR arrays. The caller's arrays are always copied. Scores usually come in rows, so one
copy both transposes and checks them; only if some are no probabilities is there a second pass.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ufim._base.threads import Threads
from ufim._data import tuning, validation
from ufim._data.csr import group_by_row
from ufim._data.encoding import encode_integers
from ufim._data.entries import DenseEntries, SparseEntries, compressed, exact_dtype, suits_dense
from ufim._data.labels import ItemLabels, Items, declared
from ufim._data.layout import Layout
from ufim._data.limits import check_size
from ufim._data.transactions import Transactions
from ufim._data.transpose import SIDE, transpose
from ufim._data.validation import ROW_NUMBER, PlaceOf, are_probabilities, as_probabilities

_MOST_UNUSED_ITEMS = 1 << 20  # in a wider sparse matrix, only the columns in use become items


def from_array(matrix: Any, items: Items, asked: Layout, *, n_threads: int = 1) -> Transactions:
    """Take a dense matrix, as the options say. Masked cells are missing."""
    matrix = _oriented(matrix, asked)
    check_size(*matrix.shape)
    labels = tuple(range(matrix.shape[1])) if items is None else declared(items, matrix.shape[1])
    if hasattr(matrix, "filled"):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    found = from_matrix(as_probabilities(matrix, asked.values), labels, asked, n_threads=n_threads)
    return found._replace(layout=asked._replace(format="wide"))


def from_matrix(
    matrix: Any, labels: ItemLabels, asked: Layout, place: PlaceOf = ROW_NUMBER, n_threads: int = 1
) -> Transactions:
    """Take a matrix of probabilities that has a row for each transaction."""
    if suits_dense(matrix[:: matrix.size // tuning.DENSITY_SAMPLE_CELLS + 1]):
        dense = DenseEntries(len(matrix), len(labels), exact_dtype(matrix.dtype), pads=False)
        is_valid = _fill(dense, matrix, n_threads)
        dense.columns[:, len(matrix) :] = 0  # only now, so that the threads map the pages
        return validation.checked_dense(dense, labels, asked, place, is_valid)
    if matrix.size and matrix.dtype == bool:
        return Transactions(_from_flags(matrix), labels)
    return validation.checked(compressed(matrix), labels, asked, place, labels)


def _fill(entries: DenseEntries, matrix: NDArray[Any], n_threads: int) -> bool:
    """Copy a matrix into columns, a tile at a time, and return whether it is all probabilities.

    A matrix that lies in columns is copied along them. Any other is cut across, so that each
    thread has columns, and so pages of memory, of its own.
    """
    n_rows, n_items = matrix.shape
    share = 1 if matrix.strides[0] == matrix.itemsize else max(-(-n_items // n_threads), SIDE)
    width = min(max(share, tuning.TILE_CELLS // n_rows), n_items, tuning.TILE_COLUMNS)
    height = tuning.TILE_CELLS // width // SIDE * SIDE
    corners = product(range(0, n_rows, height), range(0, n_items, width))
    tiles = [np.s_[row : row + height, item : item + width] for row, item in corners]
    with Threads(n_threads) as threads:
        return all(threads.map(lambda tile: _copy(matrix[tile], entries.matrix[tile]), tiles))


def _copy(tile: NDArray[Any], target: NDArray[Any]) -> bool:
    """Write a tile into its columns, and return whether it is all probabilities."""
    n_turned = len(tile) // SIDE * SIDE if tile.strides[1] == tile.itemsize else 0
    rows, bits = np.require(tile[:n_turned], target.dtype, "A"), f"u{target.itemsize}"
    is_valid = transpose(rows.view(bits), target.T.view(bits))
    target[n_turned:] = tile[n_turned:]  # the last few rows, or a tile that is in columns already
    return is_valid and are_probabilities(target[n_turned:])


def _from_flags(matrix: NDArray[np.bool_]) -> SparseEntries:
    """Take a one-hot matrix, in which NumPy skips the false cells many at a time."""
    check_size(len(matrix), 0, int(np.count_nonzero(matrix)))
    lines = matrix.T if matrix.flags.f_contiguous else matrix
    cells = np.flatnonzero(lines)
    line = (cells // lines.shape[1]).astype(np.int32)
    place = (cells - line * np.intp(lines.shape[1])).astype(np.int32)
    rows, codes = (line, place) if lines is matrix else (place, line)
    return SparseEntries(*group_by_row(rows, codes, np.broadcast_to(1.0, len(rows)), len(matrix)))


def from_sparse(matrix: Any, items: Items, asked: Layout) -> Transactions:
    """Take a SciPy sparse matrix or array, as the options `transpose` and `values` say."""
    if asked.values == "logits":
        raise ValueError(
            "a sparse matrix leaves out zeros, but a logit of 0 is a probability of 0.5; pass "
            "matrix.toarray() if that is meant"
        )
    matrix = _oriented(matrix, asked)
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
        return validation.checked((bounds, encoded.codes, values), encoded.labels(), asked)
    labels = items if isinstance(items, range) else declared(items)
    if len(columns) and not 0 <= columns.min() <= columns.max() < len(labels):
        at = ((columns < 0) | (columns >= len(labels))).argmax()
        raise ValueError(f"indices[{at}] is {columns[at]}, but there are {len(labels)} items")
    return validation.checked(
        (bounds, columns.astype(np.int32), values), labels, asked, items=labels
    )


def _vector(values: ArrayLike, name: str, kinds: str) -> NDArray[Any]:
    vector = np.asarray(values)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {vector.shape}")
    if len(vector) and vector.dtype.kind not in kinds:
        wanted = "real numbers" if "f" in kinds else "integers"
        raise TypeError(f"{name} must hold {wanted}, not {vector.dtype}")
    return vector


def _oriented(matrix: Any, asked: Layout) -> Any:
    """Check a dense or sparse matrix, and return it with a row for each transaction."""
    if matrix.ndim != 2:
        raise ValueError(
            f"the array has shape {matrix.shape}; it must be 2-D, with a row for each "
            "transaction and a column for each item"
        )
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"probabilities must be real numbers or bools, not {matrix.dtype}")
    return matrix.T if asked.transpose else matrix
