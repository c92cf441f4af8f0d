# The body of each instruction set's module. baseline.pyx, avx2.pyx and avx512.pyx each include this
# file and are compiled with their own flags, so every kernel is written once and built three times.
#
# A kernel is a function in `table`, whose type is in types.pxd. dispatch.pyx chooses one table at
# import. Kernels allocate nothing, raise nothing and need no GIL.
#
# Where a kernel only chooses among calls with constant arguments, that is on purpose: each call is
# inlined into a loop of its own, whose sums then stay in registers.

from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from ufim._base.tolerances cimport SCREENING_SLACK
from ufim._kernels cimport native_tuning as tuning
from ufim._kernels.types cimport (
    CLOSED, COLUMNS_AT_ONCE, FREQUENT, MAX_MIXED_ORDER, MAX_ORDER, MAX_TERMS,
    MOST_FIRST_CELLS, NARROWEST_LATTICE, PAD, PATTERN_BITS, PIVOTS_AT_ONCE, SCALE, SHORTS_PAD,
    STRIP, Column, ColumnSums, EntryList, Grid, Kernels, Lattice, MomentSketch, Occurrence, Screen,
    Tails, Values, Vector, from_row, pad, padded,
)

include "vectors.pxi"
include "dense.pxi"
include "bits.pxi"
include "lattice.pxi"
include "screening.pxi"
include "pairs.pxi"
include "sparse.pxi"
include "sketch.pxi"
include "recurrence.pxi"
include "trinomial.pxi"

cdef Kernels table = Kernels(
    lanes=LANES,
    measure=measure,
    is_certain_where_possible=is_certain_where_possible,
    screen=screen,
    multiply=multiply,
    raise_scores=raise_scores,
    count_positive=count_positive,
    compact=compact,
    add_up=add_up,
    round_up=round_up,
    add_dot_products=add_dot_products,
    list_heavy=list_heavy,
    intersect=intersect,
    count_columns=count_columns,
    any_witness_holds=any_witness_holds,
    compact_bits=compact_bits,
    search_lattice=search_lattice,
    power_sum=power_sum,
    gather_rows=gather_rows,
    sort_row=sort_row,
    refine_sketch=refine_sketch,
    sketched_tails=sketched_tails,
    drop_certain=drop_certain,
    first_cells=first_cells,
    strip_mass=strip_mass,
    strip_rows=strip_rows,
    convolve=convolve,
    multiply_factors=multiply_factors,
    mixed_moments=mixed_moments,
    evaluate_polynomial=evaluate_polynomial,
)

table_address = <uintptr_t>&table
