# cython: language_level=3, boundscheck=False, freethreading_compatible=True
"""Calls the Cython API from a thread that Python knows nothing of."""

cimport ufim.cython_api as cufim

cdef extern from "<pthread.h>" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef struct Calls:
    const double* p
    Py_ssize_t lengths[3]
    int statuses[3]


cdef void* work(void* argument) noexcept nogil:
    cdef Calls* calls = <Calls*>argument
    cdef cufim.Workspace* workspace = cufim.new_workspace()
    cdef double result
    cdef int i
    for i in range(3):
        calls.statuses[i] = cufim.frequentness(workspace, calls.p, calls.lengths[i], 1, &result)
    cufim.free_workspace(workspace)
    return NULL


def statuses(const double[::1] p, lengths):
    cdef pthread_t thread = 0
    cdef Calls calls
    calls.p = &p[0]
    calls.lengths = lengths
    if pthread_create(&thread, NULL, work, &calls):
        raise OSError("could not start a thread")
    with nogil:
        pthread_join(thread, NULL)
    return calls.statuses
