from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._search.node cimport Node

cdef void sort_tail(Node* node) noexcept nogil
cdef bint tail_holds_rivals(const Node* node) noexcept nogil
cdef int may_add_items(
    const Node* node, Py_ssize_t n_added, double floor, Buffer* scratch, WorkMeter* meter
) except -1 nogil
