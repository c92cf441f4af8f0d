# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""This processor's peak rates, and calls into ufim's kernel table. Compiled by kernels.py."""

from libc.stdint cimport uint64_t  # no-cython-lint (vectors.pxi uses uint64_t)
from libc.string cimport memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport Column, MomentSketch, Screen, Values, Vector
from ufim._kernels.types cimport from_row  # no-cython-lint (as above)

include "ufim/_kernels/vectors.pxi"

cdef enum:
    CHAINS = 12  # independent sums, to hide an instruction's latency
    N_COLUMNS = 16

lanes, chains, n_columns = LANES, CHAINS, N_COLUMNS


def multiply_add(Py_ssize_t repeats, double factor):
    cdef vec[CHAINS] sums
    cdef Py_ssize_t _, k
    for k in range(CHAINS):
        sums[k] = splat(k)
    for _ in range(repeats):
        for k in range(CHAINS):
            sums[k] = sums[k] * factor + 0.5
    for k in range(1, CHAINS):
        sums[0] += sums[k]
    return total(sums[0])


cdef inline double add_up(const double[:, ::1] columns, Py_ssize_t repeats, int streams) noexcept:
    cdef vec[8] sums
    cdef Py_ssize_t _, c, i, k, at, step = 8 // streams
    for k in range(8):
        sums[k] = splat(0)
    for _ in range(repeats):
        for c in range(N_COLUMNS // streams):
            for i in range(columns.shape[1] // (step * LANES)):
                for k in range(8):
                    at = (step * i + k % step) * LANES
                    sums[k] += load(&columns[streams * c + k // step, at])
    for k in range(1, 8):
        sums[0] += sums[k]
    return total(sums[0])


def read(const double[:, ::1] columns, Py_ssize_t repeats, int streams):
    """Add up all columns, 1, 2 or 8 at a time."""
    if streams == 1:
        return add_up(columns, repeats, 1)
    return add_up(columns, repeats, 2) if streams == 2 else add_up(columns, repeats, 8)


cdef inline Vector vector_at(const double[:, ::1] columns, Py_ssize_t pair) noexcept:
    return Vector(&columns[2 * pair, 0], Values(&columns[2 * pair + 1, 0], False), columns.shape[1])


def measure(const double[:, ::1] columns, Py_ssize_t repeats):
    """Return the last pair's mean. Each column is read once."""
    cdef Column out
    cdef Vector vector
    cdef Py_ssize_t _, c
    for _ in range(repeats):
        for c in range(N_COLUMNS // 2):
            vector = vector_at(columns, c)
            kernels.measure(&vector, &out)
    return out.stats.mean


def sketch(const double[:, ::1] columns, Py_ssize_t repeats, int order):
    """The same through the sketch."""
    cdef MomentSketch out
    cdef Vector vector
    cdef Py_ssize_t _, c
    for _ in range(repeats):
        for c in range(N_COLUMNS // 2):
            vector = vector_at(columns, c)
            kernels.refine_sketch(&vector, order, &out)
    return out.mean


def screen(double[:, ::1] columns, Py_ssize_t repeats):
    """Screen all columns but three, giving none up, and return the last one's mean.

    The first two are the weights and the pivot, and their product overwrites the third.
    """
    cdef Column[N_COLUMNS] out
    cdef Screen job
    cdef Py_ssize_t _, c
    memset(out, 0, sizeof(out))
    memset(&job, 0, sizeof(job))
    job.weights, job.pivot.data, job.product = &columns[0, 0], &columns[1, 0], &columns[2, 0]
    job.mass = job.n = columns.shape[1]
    job.columns, job.n_columns = out, N_COLUMNS - 3
    for c in range(job.n_columns):
        out[c].data = &columns[3 + c, 0]
    for _ in range(repeats):
        kernels.screen(&job)
    return out[job.n_columns - 1].stats.mean
