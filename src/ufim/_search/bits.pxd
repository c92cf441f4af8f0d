from libc.stdint cimport uint64_t

from ufim._base.runtime cimport WorkMeter
from ufim._search.node cimport Node
from ufim._search.workspace cimport Workspace

cdef int project_bits(
    const Node* parent, Py_ssize_t a, Py_ssize_t count, Py_ssize_t least, bint witnesses,
    WorkMeter* meter, Node* child,
) except -1 nogil
cdef int drop_absent_rows(Node* node, WorkMeter* meter) except -1 nogil
cdef int is_beaten(
    const Node* node, const int* chosen, Py_ssize_t n_chosen, Py_ssize_t count, Py_ssize_t first,
    Py_ssize_t least, Workspace* workspace, WorkMeter* meter,
) except -1 nogil
