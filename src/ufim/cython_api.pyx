"""The Poisson-binomial routines for other extensions to cimport. cython_api.pxd states the API.

A public function checks its arguments, and has `ask` run a task on them, as _stats/single.pxd
defines one. A task may raise MemoryError, which `ask` turns into a status. A task on a sketch gets
its Summary in place of the probabilities.
"""

from cpython.exc cimport PyErr_Clear
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport fabs
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ufim._base.tolerances cimport NEGLIGIBLE_TAIL, blocked_sum_error
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    MAX_ORDER, PAD, Column, MomentSketch, Stats, Tails, pad, plain_vector,
)
from ufim._stats.bernstein cimport negligible_beyond
from ufim._stats.criterion cimport SUPPORT
from ufim._stats.judge cimport Judge, release_judge
from ufim._stats.single cimport Task, find_frequentness, find_support, use_tau
from ufim._stats.sketch cimport invert, settle_by_sketch, sketch_from_moments

cdef enum:
    TILE = 4096  # probabilities that are sketched at a time, while they are in the cache

cdef double MOST_ROWS = 2.0 ** 52  # so that half-way points between counts are exact

cdef struct Workspace:
    Judge judge

# What a Sketch holds.
cdef struct Summary:
    MomentSketch moments
    double n_rows
    double mean_lost  # to rounding in merges; the sketch's error bound needs it put back
    double rounding  # a bound on the relative error of the other sums

# A Task, with a type that lets its caller see a failure.
ctypedef int (*UncheckedTask)(Judge*, const double*, Py_ssize_t, double, double*) noexcept nogil

assert sizeof(Summary) <= sizeof(Sketch)


cdef Workspace* new_workspace() noexcept nogil:
    return <Workspace*>calloc(1, sizeof(Workspace))


cdef void free_workspace(Workspace* workspace) noexcept nogil:
    if workspace != NULL:
        release_judge(&workspace.judge)
        free(workspace)


cdef Status ask(
    Workspace* workspace, Task task, const void* p, Py_ssize_t n, double asked, double* answer
) noexcept nogil:
    """Run a task with the workspace's judge, or with a temporary one, and return its status."""
    cdef Workspace temporary
    if workspace == NULL:
        workspace = <Workspace*>memset(&temporary, 0, sizeof(Workspace))
    workspace.judge.meter.next_check = DBL_MAX  # signals are the caller's business
    cdef int status = (<UncheckedTask><void*>task)(&workspace.judge, <double*>p, n, asked, answer)
    if workspace == &temporary:
        release_judge(&workspace.judge)
    if status == -1:
        with gil:
            PyErr_Clear()
        return NO_MEMORY
    return <Status>status


cdef Status ask_for_support(
    Workspace* workspace, Task task, const void* p, Py_ssize_t n, double tau, Py_ssize_t* result
) noexcept nogil:
    """Run a task whose answer is a support, and write that to `result`."""
    if not 0 < tau <= 1 or result == NULL:
        return BAD_INPUT
    cdef double support
    cdef Status status = ask(workspace, task, p, n, tau, &support)
    if status == OK:
        result[0] = <Py_ssize_t>max(support, 0.0)
    return status


cdef bint are_probabilities(const double* p, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if p == NULL or not 0 <= p[j] <= 1:
            return False
    return n >= 0


cdef Status frequentness(
    Workspace* workspace, const double* p, Py_ssize_t n, Py_ssize_t min_count, double* result
) noexcept nogil:
    if not are_probabilities(p, n) or min_count < 0 or result == NULL:
        return BAD_INPUT
    return ask(workspace, find_frequentness, p, n, <double>min_count, result)


cdef Status probabilistic_support(
    Workspace* workspace, const double* p, Py_ssize_t n, double tau, Py_ssize_t* result
) noexcept nogil:
    if not are_probabilities(p, n):
        return BAD_INPUT
    return ask_for_support(workspace, find_support, p, n, tau, result)


cdef bint is_valid(const Sketch* sketch) noexcept nogil:
    """Return whether a sketch holds a Summary: it may have come as bytes."""
    cdef const Summary* summary = <const Summary*>sketch
    return (
        sketch != NULL and (summary.moments.order == MAX_ORDER or summary.n_rows == 0)
        and summary.n_rows <= MOST_ROWS and 0 <= summary.moments.mean <= 2 * summary.n_rows
        and 0 <= summary.moments.W[0] <= 2 * summary.n_rows
        and fabs(summary.moments.U[0]) <= 2 * summary.moments.W[0]
    )


cdef bint has_room(const Sketch* sketch, double n_rows) noexcept nogil:
    return is_valid(sketch) and (<const Summary*>sketch).n_rows + n_rows <= MOST_ROWS


cdef void absorb(Summary* total, const Summary* part) noexcept nogil:
    """Add one summary to another. What adding the means loses to rounding is carried along."""
    cdef int k
    cdef double larger = max(total.moments.mean, part.moments.mean)
    cdef double smaller = min(total.moments.mean, part.moments.mean)
    cdef double rounded = larger + smaller
    cdef double lost = smaller - (rounded - larger) + (total.mean_lost + part.mean_lost)
    total.moments.mean = rounded + lost
    total.mean_lost = lost - (total.moments.mean - rounded)
    for k in range(MAX_ORDER):
        total.moments.W[k] += part.moments.W[k]
        total.moments.U[k] += part.moments.U[k]
    total.n_rows, total.moments.order = total.n_rows + part.n_rows, MAX_ORDER
    total.rounding = max(total.rounding, part.rounding) + DBL_EPSILON


cdef void sketch_clear(Sketch* sketch) noexcept nogil:
    if sketch != NULL:
        memset(sketch, 0, sizeof(Sketch))


cdef Status sketch_add(Sketch* sketch, const double* p, Py_ssize_t n) noexcept nogil:
    cdef Summary part
    cdef double[TILE + PAD] tile  # a copy, since the kernels need padding
    cdef Column column
    if not has_room(sketch, n) or not are_probabilities(p, n):
        return BAD_INPUT
    while n:
        vector = plain_vector(tile, min(n, <Py_ssize_t>TILE))
        pad(<double*>memcpy(tile, p, vector.n * sizeof(double)), vector.n)
        kernels.measure(&vector, &column)
        sketch_from_moments(&column, &part.moments)
        kernels.refine_sketch(&vector, MAX_ORDER, &part.moments)
        part.n_rows, part.mean_lost, part.rounding = vector.n, 0, blocked_sum_error(vector.n)
        absorb(<Summary*>sketch, &part)
        p, n = p + vector.n, n - vector.n
    return OK


cdef Status sketch_merge(Sketch* total, const Sketch* part) noexcept nogil:
    if not is_valid(part) or not has_room(total, (<const Summary*>part).n_rows):
        return BAD_INPUT
    absorb(<Summary*>total, <const Summary*>part)
    return OK


cdef double sketch_mean(const Sketch* sketch) noexcept nogil:
    return (<const Summary*>sketch).moments.mean if is_valid(sketch) else -1


cdef double sketch_variance(const Sketch* sketch) noexcept nogil:
    return (<const Summary*>sketch).moments.W[0] / 4 if is_valid(sketch) else -1


cdef int bound_frequentness(
    Judge* judge, const double* sketch, Py_ssize_t _n, double count, double* answer
) except -1 nogil:
    """Write an estimate of P(S >= count), and then a bound on its error."""
    cdef const Summary* summary = <const Summary*>sketch
    cdef double variance = summary.moments.W[0] / 4, excess = summary.moments.mean - count + 0.5
    cdef Tails tails
    if variance == 0 or not 0 < count <= summary.n_rows:
        answer[0], answer[1] = excess > 0, 0
    elif negligible_beyond(fabs(excess), variance):
        answer[0], answer[1] = excess > 0, NEGLIGIBLE_TAIL
    else:
        invert(&judge.grids, &summary.moments, summary.rounding, count, count, &tails)
        answer[0], answer[1] = min(max(tails.at, 0.0), 1.0), tails.error
        if not tails.error < 0.5:
            answer[0] = answer[1] = 0.5
    return OK


cdef Status sketch_frequentness(
    Workspace* workspace, const Sketch* sketch, Py_ssize_t min_count, double* estimate,
    double* error,
) noexcept nogil:
    cdef double[2] answer
    if not is_valid(sketch) or min_count < 0 or estimate == NULL or error == NULL:
        return BAD_INPUT
    cdef Status status = ask(workspace, bound_frequentness, sketch, 0, <double>min_count, answer)
    if status == OK:
        estimate[0], error[0] = answer[0], answer[1]
    return status


cdef int prove_support(
    Judge* judge, const double* sketch, Py_ssize_t _n, double tau, double* support
) except -1 nogil:
    """Write the support, or return UNSETTLED if the sketch does not prove it."""
    cdef const Summary* summary = <const Summary*>sketch
    cdef Stats stats
    stats.support = summary.moments.mean  # which stands if every event is certain
    use_tau(judge, tau)
    if summary.moments.W[0] and not settle_by_sketch(
        &judge.grids, &summary.moments, summary.rounding, &judge.threshold, 1, SUPPORT, &stats
    ):
        return UNSETTLED
    support[0] = stats.support
    return OK


cdef Status sketch_support(
    Workspace* workspace, const Sketch* sketch, double tau, Py_ssize_t* result
) noexcept nogil:
    if not is_valid(sketch):
        return BAD_INPUT
    return ask_for_support(workspace, prove_support, sketch, 0, tau, result)
