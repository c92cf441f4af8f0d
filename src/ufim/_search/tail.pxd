from ufim._search.node cimport Node
from ufim._search.workspace cimport Workspace
from ufim._stats.judge cimport Judge

cdef void sort_tail(Node* node) noexcept nogil
cdef void cut_tail(Node* node, Py_ssize_t n_kept) noexcept nogil
cdef bint tail_holds_rivals(const Node* node) noexcept nogil
cdef int keep_for_length(
    Node* node, Py_ssize_t n_added, Judge* judge, Workspace* workspace
) except -1 nogil
