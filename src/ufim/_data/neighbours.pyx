"""The sums that show whether an item's values are alike in neighbouring rows.

Rows are visited in a given order, in which each stratum is a range, and so is each of its *cells*.
A row's neighbour is the one before it in its stratum, and for the first row the last.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport WorkMeter, count_work, new_meter

cdef enum:
    CYCLES_PER_VALUE = 5  # a rough cost, which sets how often Ctrl-C is looked for

# One item's sums in one stratum, of its values a and their neighbours' a′.
cdef struct LagSums:
    double values, squares, products, squared_products  # of a, a², a a′ and (a a′)²
    double in_cells  # of a times its cell's mean

cdef struct CellRange:
    int64_t start, stop, stratum
    int64_t neighbour  # of its first row, as a place in the order


def neighbour_sums(entries, order, cells, Py_ssize_t first, out):
    """Add the sums of item ``first + i`` to ``out[i, stratum]``. `cells` has `CellRange`s."""
    if hasattr(entries, "indptr"):
        add_rows(entries.indptr, entries.indices - np.int32(first), entries.data, order, cells, out)
    else:
        add_columns(entries.columns[first:], order, cells, out)


cdef inline void add_value(LagSums* sums, double value, double neighbour) noexcept nogil:
    sums.values += value
    sums.squares += value * value
    sums.products += value * neighbour
    sums.squared_products += (value * neighbour) ** 2


def add_columns(
    const floating[:, ::1] columns, const int64_t[::1] order, const int64_t[:, ::1] cells,
    double[:, :, ::1] out,
):
    """Read a column for each item."""
    cdef Py_ssize_t item, c, i
    cdef double neighbour, before
    cdef CellRange cell
    cdef LagSums sums
    cdef WorkMeter meter = new_meter()
    with nogil:
        for item in range(out.shape[0]):
            for c in range(cells.shape[0]):
                cell = (<CellRange*>&cells[c, 0])[0]
                sums = (<LagSums*>&out[item, cell.stratum, 0])[0]
                neighbour, before = columns[item, order[cell.neighbour]], sums.values
                for i in range(cell.start, cell.stop):
                    add_value(&sums, columns[item, order[i]], neighbour)
                    neighbour = columns[item, order[i]]
                sums.in_cells += (sums.values - before) ** 2 / (cell.stop - cell.start)
                (<LagSums*>&out[item, cell.stratum, 0])[0] = sums
            count_work(&meter, CYCLES_PER_VALUE * order.shape[0])


cdef int add_rows(
    const int64_t[::1] indptr, const int32_t[::1] items, const double[::1] values,
    const int64_t[::1] order, const int64_t[:, ::1] cells, double[:, :, ::1] out,
) except -1:
    """Read sparse rows, and skip the items that `out` has no room for."""
    cdef size_t item, n_items = out.shape[0]
    # Of each item: the last value, its sum in the cell so far, and the step at which it was seen.
    cdef double[:, ::1] seen = np.zeros((n_items, 3))
    cdef Py_ssize_t c, i, e, row
    cdef double share, step = 1, first_step
    cdef CellRange cell
    cdef LagSums* sums
    cdef WorkMeter meter = new_meter()
    with nogil:
        for c in range(cells.shape[0]):
            cell = (<CellRange*>&cells[c, 0])[0]
            share, first_step = 1.0 / (cell.stop - cell.start), step + 2
            for i in range(cell.start - 1, cell.stop):
                row, step = order[i if i >= cell.start else cell.neighbour], step + 1
                for e in range(indptr[row], indptr[row + 1]):
                    item = items[e]
                    if item >= n_items:
                        continue
                    if i >= cell.start:
                        sums = <LagSums*>&out[item, cell.stratum, 0]
                        add_value(sums, values[e], seen[item, 0] * (seen[item, 2] == step - 1))
                        seen[item, 1] *= seen[item, 2] >= first_step
                        sums.in_cells += values[e] * (2 * seen[item, 1] + values[e]) * share
                        seen[item, 1] += values[e]
                    seen[item, 0], seen[item, 2] = values[e], step
                count_work(&meter, CYCLES_PER_VALUE * (indptr[row + 1] - indptr[row] + 1))
    return 0
