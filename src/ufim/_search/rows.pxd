from ufim._base.runtime cimport WorkMeter
from ufim._search.node cimport Node
from ufim._search.workspace cimport Request, Workspace

cdef int project_rows(
    const Node* parent, Py_ssize_t a, double mass, const Request* request, Workspace* workspace,
    WorkMeter* meter, Node* child,
) except -1 nogil
