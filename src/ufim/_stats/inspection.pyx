"""The verdict's working, so that its steps and its error bound can be checked from Python."""

import numpy as np

from libc.math cimport fabs
from libc.string cimport memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport PAD, Column, Series, MomentSketch, Vector
from ufim._base.runtime cimport begin_work
from ufim._stats.criterion cimport Criterion, Want
from ufim._stats.judge cimport Judge, is_frequent, least_mean_with_same_support, release_judge
from ufim._stats.sketch cimport Grids, invert, release_grids, rounding_of

# In the order of the enums.
STEPS = (
    "bounds", "certain", "rough sketch", "first cells", "one strip", "full sketch", "band",
    "recurrence", "approximation",
)
WANTS = ("decision", "support", "frequentness", "everything")


def verdict(p, Criterion criterion not None, str want):
    """Judge one vector. What was not wanted may be left unset."""
    cdef const double[::1] padded = np.append(p, np.zeros(PAD))
    cdef Vector vector = Vector(&padded[0], NULL, padded.shape[0] - PAD)
    cdef Column column
    cdef Judge judge
    memset(&column, 0, sizeof(Column))
    memset(&judge, 0, sizeof(Judge))
    judge.threshold = criterion.threshold
    begin_work(&judge.meter, False)
    kernels.measure(vector, &column)
    try:
        frequent = is_frequent(
            &judge, vector, &column, judge.threshold.min_count, <Want><int>WANTS.index(want)
        )
    finally:
        release_judge(&judge)
    return {
        "step": STEPS[judge.last_step],
        "frequent": bool(frequent),
        "support": column.stats.support,
        "frequentness": column.stats.frequentness,
        "closedness_floor": least_mean_with_same_support(&judge.threshold, &column.stats),
    }


def sketched_tails(p, int order, counts):
    """P(S >= m) for each m of counts, by a sketch of that order, and the bound on their error."""
    cdef const double[::1] padded = np.append(p, np.zeros(PAD))
    cdef Vector vector = Vector(&padded[0], NULL, padded.shape[0] - PAD)
    cdef MomentSketch sketch
    cdef Series series
    cdef Grids grids
    cdef double reach = 0
    memset(&grids, 0, sizeof(Grids))
    kernels.sketch(vector, order, &sketch)
    sketch.order = min(sketch.order, max(order, 1))
    for count in counts:
        reach = max(reach, fabs(sketch.mean - count + 0.5))
    try:
        invert(&grids, &sketch, reach, rounding_of(vector.n), &series)
        return [kernels.tail(&series, sketch.mean - count + 0.5) for count in counts], series.error
    finally:
        release_grids(&grids)
