"""Constants that change only how quickly arrays are taken in. All are estimates."""

# The tiles in which a matrix is copied into dense columns.
TILE_CELLS = 1 << 19  # fewer do not repay starting a thread
TILE_COLUMNS = 1024  # at most, so that two strips of rows stay in the second-level cache

DENSITY_SAMPLE_CELLS = 1 << 14  # that tell whether a matrix is dense
ENTRIES_PER_BASKET = 16  # for which room is made ahead
