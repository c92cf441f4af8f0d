"""The Poisson-binomial routines for other extensions to cimport. cython_api.pxd states the API.

A public function checks its arguments, puts them in a Question, and has `ask` run a task on it. The
tasks call the library's own verdict, which may raise MemoryError; `ask` turns that into a status.
"""

from cpython.exc cimport PyErr_Clear
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport fabs
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ufim._base.tolerances cimport NEGLIGIBLE_TAIL, blocked_sum_error
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    MAX_ORDER, PAD, Column, MomentSketch, Stats, Tails, Vector, plain_vector,
)
from ufim._stats.bernstein cimport negligible_beyond
from ufim._stats.criterion cimport PROBABILISTIC, SUPPORT, make_threshold
from ufim._stats.judge cimport Judge, release_judge
from ufim._stats.single cimport frequentness_of, support_of
from ufim._stats.sketch cimport invert, settle_by_sketch, sketch_from_moments

cdef enum:
    TILE = 4096  # probabilities that are checked, then sketched while they are in the cache

cdef double MOST_ROWS = 2.0 ** 52  # so that half-way points between counts are exact

cdef struct Workspace:
    Judge judge

# What a Sketch holds.
cdef struct Summary:
    MomentSketch moments
    double n_rows
    double mean_lost  # to rounding in merges; the sketch's error bound needs it put back
    double rounding  # a bound on the relative error of the other sums

# Any function's arguments and results, so that `ask` can prepare and clean up for them all.
cdef struct Question:
    const double* p
    Py_ssize_t n
    const Summary* summary
    double min_count
    double tau
    double answer
    double error

# A task returns whether it has answered. The second type lets its caller see a failure.
ctypedef int (*Task)(Judge* judge, Question* question) except -1 nogil
ctypedef int (*UncheckedTask)(Judge* judge, Question* question) noexcept nogil

assert sizeof(Summary) <= sizeof(Sketch)


cdef Workspace* new_workspace() noexcept nogil:
    return <Workspace*>calloc(1, sizeof(Workspace))


cdef void free_workspace(Workspace* workspace) noexcept nogil:
    if workspace != NULL:
        release_judge(&workspace.judge)
        free(workspace)


cdef Status ask(Workspace* workspace, Task task, Question* question) noexcept nogil:
    """Run a task with the workspace's judge, or with a temporary one, and return its status."""
    cdef Workspace temporary
    if workspace == NULL:
        workspace = <Workspace*>memset(&temporary, 0, sizeof(Workspace))
    cdef Judge* judge = &workspace.judge
    judge.meter.next_check = DBL_MAX  # signals are the caller's business
    if judge.threshold.tau != question.tau and question.tau > 0:
        judge.threshold = make_threshold(PROBABILISTIC, 1, question.tau)
    cdef int answered = (<UncheckedTask><void*>task)(judge, question)
    if workspace == &temporary:
        release_judge(judge)
    if answered < 0:
        with gil:
            PyErr_Clear()
        return NO_MEMORY
    return OK if answered else UNSETTLED


cdef bint is_array(const double* p, Py_ssize_t n) noexcept nogil:
    return n == 0 or (n > 0 and p != NULL)


cdef bint are_probabilities(const double* p, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    if not is_array(p, n):
        return False
    for j in range(n):
        if not 0 <= p[j] <= 1:
            return False
    return True


cdef int find_frequentness(Judge* judge, Question* question) except -1 nogil:
    question.answer = frequentness_of(judge, question.p, question.n, question.min_count)
    return True


cdef Status frequentness(
    Workspace* workspace, const double* p, Py_ssize_t n, Py_ssize_t min_count, double* result
) noexcept nogil:
    if not are_probabilities(p, n) or min_count < 0 or result == NULL:
        return BAD_INPUT
    cdef Question question = Question(p, n, NULL, <double>min_count, 0.5, 0, 0)
    cdef Status status = ask(workspace, find_frequentness, &question)
    if status == OK:
        result[0] = question.answer
    return status


cdef int find_support(Judge* judge, Question* question) except -1 nogil:
    question.answer = <double>support_of(judge, question.p, question.n)
    return True


cdef Status ask_for_support(
    Workspace* workspace, Task task, Question question, Py_ssize_t* result
) noexcept nogil:
    """Run a task whose answer is a support, and write that to `result`."""
    if not 0 < question.tau <= 1 or result == NULL:
        return BAD_INPUT
    cdef Status status = ask(workspace, task, &question)
    if status == OK:
        result[0] = <Py_ssize_t>max(question.answer, 0.0)
    return status


cdef Status probabilistic_support(
    Workspace* workspace, const double* p, Py_ssize_t n, double tau, Py_ssize_t* result
) noexcept nogil:
    if not are_probabilities(p, n):
        return BAD_INPUT
    return ask_for_support(workspace, find_support, Question(p, n, NULL, 1, tau, 0, 0), result)


cdef bint unpack(const Sketch* sketch, Summary* summary) noexcept nogil:
    """Copy a sketch into a Summary, and return whether it is valid: it may have come as bytes."""
    if sketch == NULL:
        return False
    memcpy(summary, sketch, sizeof(Summary))
    cdef double most = 2 * summary.n_rows
    if summary.n_rows == 0:
        summary.moments.order = MAX_ORDER
    return (
        summary.moments.order == MAX_ORDER and summary.n_rows <= MOST_ROWS
        and 0 <= summary.moments.mean <= most and 0 <= summary.moments.W[0] <= most
        and fabs(summary.moments.U[0]) <= 2 * summary.moments.W[0]
    )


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
    total.n_rows += part.n_rows
    total.rounding = max(total.rounding, part.rounding) + DBL_EPSILON


cdef void sketch_clear(Sketch* sketch) noexcept nogil:
    if sketch != NULL:
        memset(sketch, 0, sizeof(Sketch))


cdef Status sketch_add(Sketch* sketch, const double* p, Py_ssize_t n) noexcept nogil:
    cdef Summary total, part
    cdef double[PAD] last
    cdef Vector tile
    cdef Column column
    if not (unpack(sketch, &total) and is_array(p, n)) or total.n_rows + n > MOST_ROWS:
        return BAD_INPUT
    while n:
        tile = plain_vector(p, min(n & -PAD, <Py_ssize_t>TILE))
        if tile.n == 0:  # the last few, which the kernels can read only from a padded copy
            memset(last, 0, sizeof(last))
            tile = plain_vector(<double*>memcpy(last, p, n * sizeof(double)), n)
        if not are_probabilities(p, tile.n):
            return BAD_INPUT
        kernels.measure(&tile, &column)
        sketch_from_moments(&column, &part.moments)
        kernels.refine_sketch(&tile, MAX_ORDER, &part.moments)
        part.n_rows, part.mean_lost, part.rounding = <double>tile.n, 0, blocked_sum_error(tile.n)
        absorb(&total, &part)
        p += tile.n
        n -= tile.n
    memcpy(sketch, &total, sizeof(Summary))
    return OK


cdef Status sketch_merge(Sketch* total, const Sketch* part) noexcept nogil:
    cdef Summary first, second
    if not (unpack(total, &first) and unpack(part, &second)):
        return BAD_INPUT
    if first.n_rows + second.n_rows > MOST_ROWS:
        return BAD_INPUT
    absorb(&first, &second)
    memcpy(total, &first, sizeof(Summary))
    return OK


cdef double sketch_mean(const Sketch* sketch) noexcept nogil:
    cdef Summary summary
    return summary.moments.mean if unpack(sketch, &summary) else -1


cdef double sketch_variance(const Sketch* sketch) noexcept nogil:
    cdef Summary summary
    return summary.moments.W[0] / 4 if unpack(sketch, &summary) else -1


cdef int bound_frequentness(Judge* judge, Question* question) except -1 nogil:
    """Estimate P(S >= min_count) from a sketch, and bound the estimate's error."""
    cdef const Summary* summary = question.summary
    cdef double variance = summary.moments.W[0] / 4
    cdef double count = question.min_count, excess = summary.moments.mean - count + 0.5
    cdef Tails tails
    question.answer = excess > 0
    if variance == 0 or not 0 < count <= summary.n_rows:
        question.error = 0
    elif negligible_beyond(fabs(excess), variance):
        question.error = NEGLIGIBLE_TAIL
    else:
        invert(&judge.grids, &summary.moments, summary.rounding, count, count, &tails)
        question.answer = min(max(tails.at, 0.0), 1.0)
        question.error = tails.error
        if not tails.error < 0.5:
            question.answer = question.error = 0.5
    return True


cdef Status sketch_frequentness(
    Workspace* workspace, const Sketch* sketch, Py_ssize_t min_count, double* estimate,
    double* error,
) noexcept nogil:
    cdef Summary summary
    if not unpack(sketch, &summary) or min_count < 0 or estimate == NULL or error == NULL:
        return BAD_INPUT
    cdef Question question = Question(NULL, 0, &summary, <double>min_count, 0, 0, 0)
    cdef Status status = ask(workspace, bound_frequentness, &question)
    if status == OK:
        estimate[0], error[0] = question.answer, question.error
    return status


cdef int prove_support(Judge* judge, Question* question) except -1 nogil:
    """Find the support from a sketch, and return whether it is proven."""
    cdef const Summary* summary = question.summary
    cdef Stats stats
    if summary.moments.W[0] == 0:
        question.answer = summary.moments.mean
        return True
    cdef bint settled = settle_by_sketch(
        &judge.grids, &summary.moments, summary.rounding, &judge.threshold, 1, SUPPORT, &stats
    )
    question.answer = stats.support
    return settled


cdef Status sketch_support(
    Workspace* workspace, const Sketch* sketch, double tau, Py_ssize_t* result
) noexcept nogil:
    cdef Summary summary
    if not unpack(sketch, &summary):
        return BAD_INPUT
    cdef Question question = Question(NULL, 0, &summary, 1, tau, 0, 0)
    return ask_for_support(workspace, prove_support, question, result)
