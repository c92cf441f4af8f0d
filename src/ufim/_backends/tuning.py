"""Constants of the plan and the backends. They change speed and memory, never an answer."""

# The plan
# --------
# Sifting is tried if less than this share of the frequent items' values are certain. Measured on
# mushroom, chess and kosarak with a quarter, a half and three quarters of the items certain.
CERTAIN_SHARE_TO_SIFT = {"closed": 1.0, "maximal": 0.6}
# Under max_len it is tried in any data that is sparser than this. On retail and T10, which are
# certain and about 1% full, the direct search took 1.2 to 1.9 times as long.
DENSITY_TO_SIFT = 0.03
COUNTED_BATCH = 1 << 18  # itemsets held at once where counting needs them; an estimate

# Partitions. All are estimates, which trade the number of passes against the size of each.
# ----------
PARQUET_PARTITION_CELLS = 1 << 22  # small row groups are joined up to this; none is ever split
# These two sizes are entries plus transactions, at about 12 bytes each.
LEAST_TASK_SIZE = 1 << 16  # smaller neighbours are joined, since a task costs more than they do
USUAL_PARTITION_SIZE = 1 << 22  # no more is joined, and data that is no larger is gathered
MOST_BYTES_OUT = 8_000_000  # of the candidates that one pass sends to each partition
MOST_BYTES_BACK = 32 << 20  # of one partition's answer
ITEMSETS_WORTH_A_PASS = 16  # fewer skip the finer sketch, and go straight to their bands
VARIANCE_WORTH_A_FINER_SKETCH = 11  # with less, an itemset's band is short, and quicker
HIGHEST_FIRST_ORDER = 4  # of the sketch that every candidate gets
LOWEST_FINER_ORDER = 8  # of the sketch for those that the first leaves open
USUAL_VARIANCE_SHARE = 1 / 16  # an itemset's variance over its support, for choosing the order
# With this many frequent items, pairs are screened before they are sketched. That was measured to
# gain 4.5 times on retail, and 5.4 times on 527 columns of scores.
ITEMS_WORTH_SCREENING = 300

# Executors. All are estimates, which trade idle workers against the cost of a task.
# ---------
# A task's time grows with the run: at first the work must spread quickly, and later each task
# should repay the pass over the database that opens it.
TASK_SHARE_OF_THE_RUN = 1 / 16
LEAST_TASK_SECONDS, MOST_TASK_SECONDS = 0.1, 5.0
TASK_OPENINGS = 4  # a task lasts at least this many times as long as it took to open
MOST_HELD_BY_TASK = 1 << 18  # itemsets, which also bounds what waits in the calling process
CANDIDATES_WORTH_A_JOB = 256
JOBS_PER_WORKER = 2  # one to run, and one to hide the round trip
SECONDS_KEPT = 2.0  # for which a worker keeps a database that no job has used
