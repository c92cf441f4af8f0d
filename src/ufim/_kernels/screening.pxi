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
    """Drop the columns that would miss the floor even with all of the unseen mass."""
    cdef Py_ssize_t c, n_kept = 0
    cdef bint has_hope
    for c in range(job.n_columns):
        has_hope = job.columns[c].stats.mean + unseen_mass >= job.floor
        job.columns[n_kept] = job.columns[c]
        n_kept += has_hope
    job.n_columns = n_kept


cdef inline double measure_together(
    Screen* job, bint single_precision, Py_ssize_t start, Py_ssize_t n, Column* columns,
    int n_columns, bint multiplies,
) noexcept nogil:
    """Add a tile of n rows to the moments of columns[n_columns].

    With `multiplies` it first writes the tile's product, and returns its mass. Doing both in one
    loop keeps the processor busy while the product waits on memory. The same tile of the next
    columns is fetched meanwhile.
    """
    cdef MomentLanes[COLUMNS_TOGETHER] sums
    cdef Values[COLUMNS_TOGETHER] values, upcoming
    cdef Py_ssize_t last = job.columns + job.n_columns - 1 - columns
    cdef bint fetches = job.n >= tuning.FEWEST_ROWS_TO_FETCH
    cdef const double* weights = job.weights
    cdef double* product = job.product
    cdef Values pivot = Values(job.pivot.data, single_precision)
    cdef vec p, mass = splat(0)
    cdef Py_ssize_t i, row = start
    cdef int j, k
    for k in range(n_columns):
        values[k] = Values(columns[k].data, single_precision)
        upcoming[k] = Values(columns[min(n_columns + k, last)].data, single_precision)
        sums[k] = no_moments()
    while row < start + n:
        if fetches:
            for k in range(n_columns):
                prefetch(from_row(upcoming[k], row).data)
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
        add_totals(&columns[k], &sums[k])
    return total(mass)


cdef inline double screen_tile(
    Screen* job, bint single_precision, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Add a tile to the moments of every column, and return the product's mass in it."""
    cdef Py_ssize_t c = (job.n_columns - 1) % COLUMNS_TOGETHER + 1
    cdef double mass
    if c == 1:  # each call has constant arguments, so that its sums stay in registers
        mass = measure_together(job, single_precision, start, n, job.columns, 1, True)
    elif c == 2:
        mass = measure_together(job, single_precision, start, n, job.columns, 2, True)
    else:
        mass = measure_together(job, single_precision, start, n, job.columns, 3, True)
    while c < job.n_columns:
        measure_together(job, single_precision, start, n, job.columns + c, COLUMNS_TOGETHER, False)
        c += COLUMNS_TOGETHER
    return mass


cdef inline void screen_tiles(Screen* job, bint single_precision) noexcept nogil:
    cdef double unseen_mass = job.mass * (1 + SCREENING_SLACK)
    cdef Py_ssize_t c, n, start = 0, longest = LONGEST_TILE
    if job.floor * tuning.LEAST_FLOOR_DIVISOR >= job.mass:
        longest = min(max(job.n // tuning.TILES_WANTED, tuning.SHORTEST_TILE), longest)
    cdef double may_lose = max(0.0, 1 - job.floor / job.mass)  # as a share of the mass
    cdef Py_ssize_t tile = <Py_ssize_t>(tuning.FIRST_TILE_FACTOR * may_lose * job.n) + 1
    for c in range(job.n_columns):
        clear_moments(&job.columns[c])
    while job.n_columns and start < job.n:
        n, tile = job.n - start, (min(tile, longest) + TILE_MULTIPLE - 1) & -TILE_MULTIPLE
        if n >= tile + tile // 2:  # or else the last tile takes all the rest
            n = tile
        unseen_mass -= screen_tile(job, single_precision, start, n)
        start, tile = start + n, 2 * tile
        give_up_hopeless(job, unseen_mass if start < job.n else 0)


cdef void screen(Screen* job) noexcept nogil:
    """Write the moments of the columns that reach the floor, and drop the others.

    It also writes the product. It reads at most n rows of the weights, the pivot and each column.
    """
    if job.pivot.single_precision:
        screen_tiles(job, True)
    else:
        screen_tiles(job, False)
