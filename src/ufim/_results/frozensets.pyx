"""Python objects from flat arrays of item codes."""

cimport cython
from libc.stdint cimport int32_t, int64_t


cdef extern from "Python.h":
    object PyFrozenSet_New(void* iterable)
    int PySet_Add(object members, object key) except -1
    void PyObject_GC_UnTrack(void* container)
    int PyObject_GC_IsTracked(object candidate)


@cython.boundscheck(True)
def frozensets(tuple items not None, const int64_t[::1] offsets, const int32_t[::1] codes):
    """Return a list of ``frozenset(items[code] for code in codes[offsets[i]:offsets[i + 1]])``."""
    cdef Py_ssize_t i, cell
    cdef bint is_plain
    made = []
    for i in range(offsets.shape[0] - 1):
        members = PyFrozenSet_New(NULL)
        is_plain = True
        for cell in range(offsets[i], offsets[i + 1]):
            label = items[codes[cell]]
            is_plain &= type(label) is str or type(label) is int
            PySet_Add(members, label)
        # Such a set can be in no cycle. CPython spares its collector such tuples, but it would
        # walk a million of these again and again.
        if is_plain and PyObject_GC_IsTracked(members):
            PyObject_GC_UnTrack(<void*>members)
        made.append(members)
    return made
