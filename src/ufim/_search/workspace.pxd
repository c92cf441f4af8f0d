# What a search asks for when it builds a child node, and the scratch memory that building uses.

from libc.stdint cimport int32_t, int64_t

from ufim._base.runtime cimport Buffer, release_all

# Which of a node's columns its child keeps.
cdef struct Request:
    bint extends  # the columns before the pivot may extend the child; else they are witnesses
    bint witnesses  # keep the columns after the pivot, as witnesses
    bint measures  # measure the columns, and drop those under the floor
    bint is_last  # the child's columns will be judged, but get no nodes of their own
    double floor  # columns whose mean is proven smaller are dropped
    double witness_floor  # a witness with a smaller mean cannot beat the child itself
    const int64_t* stamps  # unless NULL, keep only items whose stamp is this one
    int64_t stamp

# One thread's working memory. All zeros is an empty one.
cdef struct Workspace:
    Buffer vector
    Buffer indices
    Buffer entries
    Buffer weights
    Buffer lattice
    Buffer tally  # each slot's mean; all zeros between projections
    Buffer renumbering  # each slot's column in the child, plus 1; all zeros between projections


cdef inline void release_workspace(Workspace* workspace) noexcept nogil:
    release_all(workspace, sizeof(Workspace))


cdef inline bint is_wanted(const Request* request, int32_t item) noexcept nogil:
    return request.stamps == NULL or request.stamps[item] == request.stamp
