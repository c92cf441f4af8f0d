from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._search.node cimport Node, PairBounds

cdef bint screen_pays(const Node* node) noexcept nogil
cdef int bound_pairs(
    const Node* node, Py_ssize_t start_row, Py_ssize_t stop_row, PairBounds* bounds,
    Buffer* scratch, WorkMeter* meter,
) except -1 nogil
cdef int find_bounds(
    const Node* parent, Py_ssize_t a, double floor, bint witnesses, Node* child, Buffer* scratch,
    WorkMeter* meter, const double** row,
) except -1 nogil
