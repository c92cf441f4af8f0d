"""Constants of the searches' Python side. They change speed and memory, never an answer."""

# Sifting, measured on the 13 standard workloads
# -------
FIRST_LOOK = 256  # itemsets held when the sieve first counts its survivors
GROWTH_BETWEEN_LOOKS = 8  # each look sifts all that is held
# Where sifting paid, all frequent sets were closed; where it did not, a tenth were.
LEAST_CLOSED_SHARE = 1 / 4
# As few as 0.2% of the first thousand were maximal where sifting paid, and 13% or more of the first
# 65,000. So the share that must survive is the number held over the first of these, but no more
# than the second.
HELD_WHEN_ALL_MUST_BE_MAXIMAL = 1 << 23
MAXIMAL_SHARE_TO_GO_ON = 1 / 16
# At max_len=2 on dense data, giving way at this ratio took as little as 0.4 of the time. At 3, 4
# and 6, where the direct search can be several times slower, the times stayed near sifting's.
MOST_HELD_PER_WANTED = 6
MOST_SIFTED_BYTES = 256 << 20  # an estimate of what a user can spare
SHARE_SIFTED_ON_TRIAL = 1 / 64  # of those bytes, before the rate so far is believed; an estimate
SECONDS_PER_SIFTED_ITEMSET = 1e-3  # a slower search has stalled on its min_len; an estimate

# The level-wise search. All are estimates, which trade calls into Python against memory.
# ---------------------
LARGEST_LEVEL = 1 << 21  # itemsets; a larger level is searched as a tree
SKIPPED_WORTH_FOLDING = 2  # itemsets that the tree would skip, for each one in the last two levels
JOINS_PER_CHUNK = 1 << 17
CANDIDATES_WORTH_A_PASS = 1 << 19  # that are collected before partitions are read
CELLS_PER_STEP = 1 << 21  # items in the rows that the tree judges together
SHORTEST_TAIL_TO_LOOK_AHEAD = 3
CHEAP_STEPS = 8  # an extension is cheap if so many like it would leave an itemset frequent

# Threads. All are estimates, which trade the cost of starting threads against idle cores.
# -------
WORK_BEFORE_THREADS = 1e6  # rough processor cycles, which the calling thread walks alone
WORK_BETWEEN_LOOKS = 1e8  # at the clock, by each walker
SECONDS_PER_THREAD = 2.5e-4  # more threads join as the run goes on, so that short runs stay cheap
SHORTEST_ROUND, LONGEST_ROUND = 0.001, 0.1  # seconds
ROUND_GROWTH = 3  # a round lasts this many times the run so far, while threads are still to join
ITEMSETS_WORTH_SORTING_THREADS = 20_000
ITEMSETS_COPIED_AT_ONCE = 8192  # into a result, by way of the cache

# Building a root. All are estimates.
# ---------------
# A thread repays starting it with this many cells, and this many more for each item, whose totals
# it must keep for itself.
ROOT_CELLS_PER_THREAD = 60_000
ROOT_CELLS_PER_ITEM = 8

# The last root serves again if it has at most this many times the columns that are asked for.
MOST_SPARE_COLUMNS = 4

# Bounds on all pairs are held at once only if they take 8 MB, or a quarter of the columns' size.
FEW_PAIRED_COLUMNS = 1024
ROWS_PER_PAIRED_COLUMN = 8

# Judging given itemsets. The values are estimates.
# ----------------------
# Dense data with this many rows and cells does not stay in the cache, and is judged by tiles.
# On 400,000 x 24 scores, with one thread, `evaluate` took 1.9 times as long without them.
TALL_ROWS = 32_768
TALL_CELLS = 3_000_000

# The least work, in itemsets times transactions, that repays handing it to a thread.
PRODUCTS_PER_CHUNK = 1_000_000
