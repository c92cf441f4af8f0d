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


def transpose(const Bits[:, :] rows, Bits[:, :] columns):
    """Copy rows[i, j] to columns[j, i], and return whether all are floats from 0 to 1.

    There is a multiple of SIDE rows. Rows and columns are contiguous, and each column starts a
    cache line.
    """
    cdef Py_ssize_t width = rows.shape[1], step = rows.strides[0] // <Py_ssize_t>sizeof(Bits)
    cdef Py_ssize_t per_line = CACHE_LINE // sizeof(Bits), down, across, top, left, n_columns, i, j
    cdef Bits one = <Bits>(0x3F800000ULL if Bits is uint32_t else 0x3FF0000000000000ULL), excess = 0
    cdef Bits[SQUARE * SQUARE] turned
    cdef const Bits* source
    with nogil:
        for down in range(rows.shape[0] // SQUARE):
            for across in range((width + SQUARE - 1) // SQUARE):
                top, left = down * SQUARE, across * SQUARE
                # The processor cannot follow so many rows at once, so fetch the next ones in order.
                j = left * SQUARE
                source = &rows[top, j % width] + (SQUARE + j // width) * step
                for i in range(SQUARE * SQUARE // per_line):
                    prefetch(source + i * per_line)
                source, n_columns = &rows[top, left], min(width - left, SQUARE)
                for j in range(n_columns):
                    for i in range(SQUARE):
                        turned[j * SQUARE + i] = source[i * step + j]
                for i in range(n_columns * SQUARE):
                    excess |= turned[i] | (one - turned[i])  # has its top bit set if above `one`
                for i in range(n_columns * SQUARE // per_line):
                    j = i * per_line
                    stream_line(&columns[left + j // SQUARE, top + j % SQUARE], &turned[j])
        end_streaming()
    return excess >> (8 * sizeof(Bits) - 1) == 0
