# Measure many columns against one product, and drop those whose mean is under a floor. The Screen
# in types.pxd holds the arguments and the results.
#
# The rows are taken a tile at a time. A column's mean is at most its sum so far plus the product's
# mass in the rows to come, so a column that fails by far is given up part of the way through.
# Where the floor is near that mass, as it is for witnesses, a few rows rule most columns out. So
# the first tile is then short, and the next ones double.

cdef enum:
    TILE_MULTIPLE = 32  # rows: whole cache lines
    COLUMNS_TOGETHER = 3  # whose sums fit in 16 registers


cdef inline void give_up_hopeless(Screen* job, double unseen_mass) noexcept nogil:
    """Drop the live columns that would miss the floor even with all of the unseen mass."""
    cdef Py_ssize_t i, n_kept = 0
    cdef int32_t c
    for i in range(job.n_live):
        c = job.live[i]
        job.live[n_kept] = c
        n_kept += job.columns[c].stats.mean + unseen_mass >= job.floor
    job.n_live = n_kept


cdef inline double measure_together(
    Screen* job, bint single_precision, Py_ssize_t start, Py_ssize_t n, const int32_t* live,
    int n_columns, bint multiplies,
) noexcept nogil:
    """Add a tile of n rows to the moments of the first n_columns of `live`.

    With `multiplies` it first writes the tile's product, and returns its mass. Doing both in one
    loop keeps the processor busy while the product waits on memory.
    """
    cdef MomentLanes[COLUMNS_TOGETHER] sums
    cdef Values[COLUMNS_TOGETHER] values
    cdef const double* weights = <const double*>job.weights
    cdef double* product = <double*>job.product
    cdef Values pivot = Values(job.pivot, single_precision)
    cdef vec p, mass = splat(0)
    cdef Py_ssize_t i, row = start
    cdef int j, k
    for k in range(n_columns):
        values[k] = Values(job.columns[live[k]].data, single_precision)
        sums[k] = no_moments()
    while row < start + n:
        for j in range(PAD // LANES):
            i = row + j * LANES
            if multiplies:
                p = load(weights + i) * load_values(from_row(pivot, i), 0)
                store(product + i, p)
                mass += p
            else:
                p = load(product + i)
            for k in range(n_columns):
                add_terms(p * load_values(from_row(values[k], i), 0), &sums[k])
        row += PAD
    for k in range(n_columns):
        add_totals(&job.columns[live[k]], &sums[k])
    return total(mass)


cdef inline double screen_tile(
    Screen* job, bint single_precision, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Add a tile to the moments of every live column, and return the product's mass in it."""
    cdef Py_ssize_t i = (job.n_live - 1) % COLUMNS_TOGETHER + 1
    cdef double mass
    if i == 1:  # each call has constant arguments, so that its sums stay in registers
        mass = measure_together(job, single_precision, start, n, job.live, 1, True)
    elif i == 2:
        mass = measure_together(job, single_precision, start, n, job.live, 2, True)
    else:
        mass = measure_together(job, single_precision, start, n, job.live, 3, True)
    while i < job.n_live:
        measure_together(job, single_precision, start, n, job.live + i, COLUMNS_TOGETHER, False)
        i += COLUMNS_TOGETHER
    return mass


cdef inline void screen_tiles(Screen* job, bint single_precision) noexcept nogil:
    cdef double unseen_mass = job.mass * (1 + SCREENING_SLACK)
    cdef Py_ssize_t i, n, start = 0, longest = LONGEST_TILE
    if job.floor * tuning.LEAST_FLOOR_DIVISOR >= job.mass:
        longest = min(max(job.n // tuning.TILES_WANTED, tuning.SHORTEST_TILE), longest)
    cdef double may_lose = max(0.0, 1 - job.floor / job.mass)  # as a share of the mass
    cdef Py_ssize_t tile = <Py_ssize_t>(tuning.FIRST_TILE_FACTOR * may_lose * job.n) + 1
    for i in range(job.n_live):
        clear_moments(&job.columns[job.live[i]])
    while job.n_live and start < job.n:
        n, tile = job.n - start, (min(tile, longest) + TILE_MULTIPLE - 1) & -TILE_MULTIPLE
        if n >= tile + tile // 2:  # or else the last tile takes all the rest
            n = tile
        unseen_mass -= screen_tile(job, single_precision, start, n)
        start, tile = start + n, 2 * tile
        give_up_hopeless(job, unseen_mass if start < job.n else 0)


cdef void screen(Screen* job) noexcept nogil:
    """Write the moments of the live columns that reach the floor, and leave only those live.

    It also writes the product. It reads at most n rows of the weights, the pivot and each column.
    """
    if job.single_precision:
        screen_tiles(job, True)
    else:
        screen_tiles(job, False)
