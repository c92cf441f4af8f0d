"""Rows of floats into columns, checked on the way, at about the speed of a plain copy."""

from libc.stdint cimport uint32_t, uint64_t

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching, prefetch

cdef extern from "_base/platform.h" nogil:
    void stream_line "ufim_stream_line"(void* target, const void* source)
    void end_streaming "ufim_end_streaming"()

# A float's bits. Read so, the numbers from 0 to 1 come before all others, -0.0 and NaN among them.
ctypedef fused Bits:
    uint32_t
    uint64_t

cdef enum:
    CACHE_LINE = 64
    CYCLES_PER_CELL = 2
    SIDE = 16  # of a square of cells, each of whose rows and columns is whole cache lines

ROWS_AT_ONCE = SIDE


cdef inline Bits copy_square(
    const Bits* source, Py_ssize_t row_stride, Py_ssize_t width, Bits* target,
    Py_ssize_t column_stride, Bits one,
) noexcept nogil:
    """Copy SIDE rows of `width` cells. The result's top bit is set if any is above `one`."""
    cdef Bits[SIDE * SIDE] turned
    cdef Bits excess = 0
    cdef Py_ssize_t row, column, i, per_line = CACHE_LINE // sizeof(Bits)
    for column in range(width):
        for row in range(SIDE):
            turned[column * SIDE + row] = source[row * row_stride + column]
    for i in range(width * SIDE):
        excess |= turned[i] | (one - turned[i])
    for column in range(width):
        for i in range(SIDE // per_line):
            stream_line(
                target + column * column_stride + i * per_line,
                &turned[column * SIDE + i * per_line],
            )
    return excess


def transpose(const Bits[:, :] rows, Bits[:, :] columns, Bits one, ThreadFlags flags):
    """Copy rows[i, j] to columns[j, i], and return whether no cell is above `one`.

    There is a multiple of ROWS_AT_ONCE rows. Rows and columns are contiguous, and each column
    starts a cache line.
    """
    cdef Py_ssize_t n_rows = rows.shape[0], n_columns = rows.shape[1]
    cdef Py_ssize_t row_stride = rows.strides[0] // <Py_ssize_t>sizeof(Bits)
    cdef Py_ssize_t column_stride = columns.strides[0] // <Py_ssize_t>sizeof(Bits)
    cdef Py_ssize_t n_lines = n_columns * sizeof(Bits) // CACHE_LINE + 1  # of a row
    cdef Py_ssize_t lines_per_square = SIDE * SIDE * sizeof(Bits) // CACHE_LINE
    cdef Py_ssize_t strip, square, _i, first, next_row, next_line
    cdef const char* ahead
    cdef Bits excess = 0
    cdef WorkMeter meter = meter_watching(flags)
    with nogil:
        for strip in range(n_rows // SIDE):
            next_row, next_line = (strip + 1) * SIDE, 0
            for square in range((n_columns + SIDE - 1) // SIDE):
                # The processor cannot follow SIDE rows at once, so fetch the next strip in order.
                for _i in range(lines_per_square + 1):
                    ahead = <const char*>&rows[min(next_row, n_rows - 1), 0]
                    prefetch(ahead + next_line * CACHE_LINE)
                    next_line += 1
                    if next_line == n_lines:
                        next_row, next_line = next_row + 1, 0
                first = square * SIDE
                excess |= copy_square(
                    &rows[strip * SIDE, first], row_stride, min(n_columns - first, SIDE),
                    &columns[first, strip * SIDE], column_stride, one,
                )
            count_work(&meter, CYCLES_PER_CELL * SIDE * n_columns)
        end_streaming()
    return excess >> (8 * sizeof(Bits) - 1) == 0
