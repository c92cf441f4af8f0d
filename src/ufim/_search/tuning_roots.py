"""Constants for building a root that change only speed or memory. All are estimates."""

# A thread repays starting it with this many cells, and this many more for each item, whose totals
# it must keep for itself.
ROOT_CELLS_PER_THREAD = 60_000
ROOT_CELLS_PER_ITEM = 8

# The last root serves again if it has at most this many times the columns that are asked for.
MOST_SPARE_COLUMNS = 4

# Bounds on all pairs are held at once only if they take 8 MB, or a quarter of the columns' size.
FEW_PAIRED_COLUMNS = 1024
ROWS_PER_PAIRED_COLUMN = 8
