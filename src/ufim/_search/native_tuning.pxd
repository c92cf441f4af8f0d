# The search's native constants that change only speed or memory. Each says what it trades off.
# Unless it gives a measurement, the value is an estimate. The measurements are of one thread, with
# the whole shortcut switched off, on the FIMI files with drawn probabilities or none.

# The walker.
cdef enum:
    FAMILY_STEPS = 256  # itemsets of one family that are written between two chances to pause
    # Trying the whole tail at once gained up to 1.5 times on maximal sets. A short tail is walked.
    SHORTEST_TAIL_TO_LOOK_AHEAD = 4
    # For maximal sets, this many witnesses are tried before the rest. That gained up to 1.3 times.
    LIKELIEST_WITNESSES = 2

# The choice of a node's layout, in rough cycles and in bytes.
cdef enum:
    CYCLES_PER_SPARSE_PRODUCT = 4  # of two entries in one row
    CYCLES_TO_PLACE_AN_ENTRY = 20
    CYCLES_TO_START_A_SPARSE_COLUMN = 100
    CYCLES_TO_START_A_DENSE_PAIR = 20
    CYCLES_TO_START_A_PAIR_OF_BITS = 3
    BYTES_CLEARED_PER_CYCLE = 16
    BYTES_OF_BITS_PER_CYCLE = 8
    CACHED_BYTES_PER_CYCLE = 48
    UNCACHED_BYTES_PER_CYCLE = 20
    CACHE_BYTES = 1 << 20
    ALWAYS_AFFORDABLE_BYTES = 32 << 20  # larger columns must be no larger than the sparse rows
    BYTES_PER_SPARSE_ENTRY = 20  # its value, slot and occurrence

# Dropping the rows that a node's itemset lacks. That gained up to 2.1 times in dense nodes, and up
# to 2.9 times in bits.
cdef enum:
    FEWEST_ROWS_TO_COMPACT = 48
    ROWS_SAMPLED_FOR_ZEROS = 64  # counting all instead took about 6% longer
    PASSES_BESIDE_PAIRS = 2  # over each column: its product as a pivot, and its verdict
    LARGE_COPY = 8 << 20  # bytes
    CYCLES_TO_COMPACT_A_WORD = 3  # where counting its bits takes 1

cdef extern from * nogil:  # each value is its C name, so that the compiler sees a constant
    const double PASSES_TO_COMPACT "1.25"  # over each column
    # A large copy must drop this share of the rows, so that a path's copies stay under the data.
    const double LEAST_SAVED_BY_A_LARGE_COPY "0.7"

# When a dense node measures its witnesses, to drop the infrequent ones. Always doing so took up to
# 2.8 times as long.
cdef enum:
    ROWS_PER_WITNESS_TRIAL = 16  # read by each descendant before it rules a witness out
    SHORTEST_TAIL_TO_WEED = 4

# The pair screen.
cdef enum:
    SHORTEST_SCREENED_TAIL = 20  # below it, rounding the columns costs more than the screen saves
    FEWEST_SCREENED_ROWS = 32
    MOST_PIVOTS = 128  # in a block, whose rounded tiles stay in the second-level cache
    FEWEST_PIVOTS = 8
    MOST_BOUNDS = 1 << 20  # in a block, unless that leaves too few pivots

# The siblings' bound, which gained up to 1.6 times. Its table grows with the square of the tail.
cdef enum:
    SHORTEST_RECORDED_TAIL = 3
    LONGEST_RECORDED_TAIL = 64

# The lattice, and the cycles by which it is compared with a walk. Counting was 4.5 times as quick
# with it on `chess` and `accidents`.
cdef enum:
    WIDEST_LATTICE = 14  # columns, at most 16. The table of 64 KiB nearly fits the first cache
    CYCLES_TO_OPEN_A_LATTICE = 400
    CYCLES_TO_TABULATE_A_WORD = 200
    CYCLES_TO_TABULATE_A_CELL = 2
    CYCLES_TO_READ_A_CELL = 20
    CYCLES_TO_VISIT_A_NODE = 120
    CYCLES_TO_VISIT_A_WORD = 3
    # The weighted lattice, where a visit would take a cycle for each row.
    WIDEST_WEIGHTED_LATTICE = 12
    CYCLES_TO_SORT_A_ROW = 24
    CYCLES_PER_WEIGHTED_CELL = 100
    LEAST_VARIANCE_OF_A_CELL = 20  # for its sketch to be tried

# Building a root, and other loops that work in runs that fit a cache.
cdef enum:
    LONGEST_SHORT_ROW = 4096  # that is sorted by counting, which takes quadratic time
    ENTRIES_STAGED_AT_ONCE = 2048  # unless one row is longer
    DENSE_ROWS_ADDED_AT_ONCE = 16384  # a multiple of PAD
    SPARSE_ROWS_ADDED_AT_ONCE = 1024  # where none has a weight. That gained 1.1 times on `BMS1`
    ROWS_FILLED_AT_ONCE = 4096  # a multiple of 512
    FETCHED_AHEAD = 16  # entries, in a loop that jumps about in memory

# Rough costs for the work meter, which decides when to pause and to look for Ctrl-C.
cdef enum:
    CYCLES_PER_VISIT = 100
    CYCLES_PER_VERDICT = 100
    ROWS_JUDGED_PER_CYCLE = 4
    CYCLES_PER_ITEM = 8  # of an itemset that is written out
    CYCLES_PER_RIVAL_TEST = 4
    ROWS_MEASURED_PER_CYCLE = 5  # counting those that are given up unread
    CYCLES_PER_DENSE_COLUMN = 50
    CYCLES_PER_BIT_COLUMN = 6
    CYCLES_PER_ENTRY = 10  # of a sparse row
