"""Rows of floats into columns, checked on the way, at about the speed of a plain copy."""

from libc.stdint cimport uint32_t, uint64_t

from ufim._base.runtime cimport prefetch

cdef extern from "_base/platform.h" nogil:
    void stream_line "ufim_stream_line"(void* target, const void* source)
    void end_streaming "ufim_end_streaming"()

# A float's bits. Read so, the numbers from 0 to 1 come before all others, -0.0 and NaN among them.
ctypedef fused Bits:
    uint32_t
    uint64_t

cdef enum:
    CACHE_LINE = 64
    SQUARE = 16  # cells on each side, so that its rows and columns are whole cache lines

SIDE = SQUARE


cdef inline Bits copy_square(
    const Bits* source, Py_ssize_t row_step, Py_ssize_t width, Bits* target,
    Py_ssize_t column_step, Bits one,
) noexcept nogil:
    """Copy SQUARE rows of `width` cells. The result's top bit is set if any is above `one`."""
    cdef Bits[SQUARE * SQUARE] turned
    cdef Bits excess = 0
    cdef Py_ssize_t i, j, per_line = CACHE_LINE // sizeof(Bits)
    for j in range(width):
        for i in range(SQUARE):
            turned[j * SQUARE + i] = source[i * row_step + j]
    for i in range(width * SQUARE):
        excess |= turned[i] | (one - turned[i])
    for j in range(width):
        for i in range(SQUARE // per_line):
            stream_line(target + j * column_step + i * per_line, &turned[j * SQUARE + i * per_line])
    return excess


def transpose(const Bits[:, :] rows, Bits[:, :] columns, Bits one):
    """Copy rows[i, j] to columns[j, i], and return whether no cell is above `one`.

    There is a multiple of SIDE rows. Rows and columns are contiguous, and each column starts a
    cache line.
    """
    cdef Py_ssize_t size = sizeof(Bits), width = rows.shape[1], down, across, top, left, line
    cdef const Bits* ahead
    cdef Bits excess = 0
    with nogil:
        for down in range(rows.shape[0] // SQUARE):
            for across in range((width + SQUARE - 1) // SQUARE):
                top, left = down * SQUARE, across * SQUARE
                # The processor cannot follow so many rows at once, so fetch the next ones in order.
                ahead = &rows[top, left * SQUARE % width]
                ahead += (SQUARE + left * SQUARE // width) * (rows.strides[0] // size)
                for line in range(SQUARE * SQUARE * size // CACHE_LINE):
                    prefetch(<const char*>ahead + line * CACHE_LINE)
                excess |= copy_square(
                    &rows[top, left], rows.strides[0] // size, min(width - left, SQUARE),
                    &columns[left, top], columns.strides[0] // size, one,
                )
        end_streaming()
    return excess >> (8 * size - 1) == 0
