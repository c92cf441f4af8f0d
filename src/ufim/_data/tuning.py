"""Constants that change only how quickly arrays are taken in. All are estimates."""

# The copy of a matrix into dense columns.
COPY_CELLS_PER_THREAD = 1 << 19  # fewer do not repay starting a thread
COPY_CELLS_PER_JOB = 1 << 24  # a thread that leaves the work to NumPy stops only between jobs
COPY_FEWEST_COLUMNS = 16  # for each thread: a cache line of each row
COPY_MOST_COLUMNS = 1024  # so that two strips of rows stay in the second-level cache
COPY_PIECE_ROWS = 512  # NumPy transposes best in pieces that stay in the cache

DENSITY_SAMPLE_CELLS = 1 << 14  # that tell whether a matrix is dense
FLAGS_AT_ONCE = 1 << 23  # more bools at a time save calls, and cost memory for their positions
ENTRIES_PER_BASKET = 16  # for which room is made ahead
