# The verdict's constants that change only speed. Each says what it trades off. Unless it gives a
# measurement, the value is an estimate.

cdef enum:
    # Where each step is tried. A sketch that proves nothing is wasted work, and it proves little
    # of a narrow distribution. On few rows, the recurrence is quicker anyway. Without its first
    # cells, CheXNet's scores took 3 times as long; without the strip of more, t10 took 1.1 times,
    # and rare itemsets at tau = 1e-9 took 1.7 times.
    LEAST_VARIANCE_TO_INVERT = 3
    FULL_SKETCH_VARIANCE = 11
    ROWS_WORTH_A_ROUGH_SKETCH = 24
    ROWS_WORTH_A_FULL_SKETCH = 80

    # A sketch that proves nothing is tilted, if tau is this many standard deviations out. Without
    # that, `connect` took 1.5 times as long at tau = 0.9999, and 40 times at 1 - 1e-9. Beyond the
    # second number, an untilted sketch seldom succeeds, and is not tried first. Tilting first
    # from 3 on took up to twice as long at tau = 0.9999.
    LEAST_Z_TO_TILT = 3
    LEAST_Z_TO_TILT_FIRST = 5

    # For a rule, a series with this many terms costs as much as multiplying by one row's factor.
    MOMENTS_WORTH_A_ROW = 4

    # Rough costs for the work meter, which decides when to pause and to look for Ctrl-C.
    CELLS_PER_CYCLE = 6  # of the recurrence
    POWERS_PER_CYCLE = 4  # of a sketch
    PRODUCTS_PER_CYCLE = 8  # of a convolution
    MOMENTS_PER_CYCLE = 4  # of a rule's rows
    CYCLES_PER_VECTOR = 200
    CYCLES_PER_SKETCH = 1000
    CYCLES_PER_RULE = 100
    CYCLES_PER_RULE_ROW = 10

# Each value is its C name, so that the compiler sees a constant.
cdef extern from * nogil:
    # A tilted sketch needs a variance of this many times z^2, or its series converge too slowly.
    const double TILTED_SKETCH_VARIANCE "0.6"
    # Shares of the step between two neighbouring tails: for the cut series, when the order is
    # chosen; for aliasing and the terms left out; and for those at order 1.
    const double SERIES_SHARE "0.02"
    const double CUT_SHARE "3e-4"
    const double ROUGH_CUT_SHARE "2e-3"

    # `find_frequentness` guesses that a tail within this many standard deviations is large enough
    # for the verdict, and that a tail is no smaller a share than this of Bernstein's bound on it.
    # A wrong guess costs a second attempt.
    const double SIGMAS_TO_A_LARGE_TAIL "1.22"
    const double USUAL_LOOSENESS "1e-22"
