"""Constants that change only the speed and the memory of the findings and of given itemsets.

None was measured on its own. Each is an estimate, and its comment says what it trades off.
"""

# The search first examines the commonest items, and then all pairs of the most promising of them,
# to get a bar. More of either give a higher bar, but are examined without one.
FIRST_ITEMS = 200
PILOT_ITEMS = 48

# The miner finds this many pairs between two rises of its threshold. Fewer mean more calls.
PAIRS_BETWEEN_BARS = 2048

# Itemsets are tested best first, in batches that start at this size and grow by this factor. A
# larger batch needs fewer calls, but tests more itemsets that the risen bar would have spared.
FIRST_TESTS = 64
GROWTH_OF_TESTS = 8

# A table of supports holds this many numbers (256 MB) before it starts afresh, and one call may
# add this many. More take more memory, and save measuring a set again.
MOST_SUPPORTS_KEPT = 1 << 25
SUPPORTS_AT_ONCE = 1 << 23

# So many splits' p-values are remembered. More take more memory, and save reading the rows again.
MOST_TESTS_KEPT = 1 << 16

# The least work that repays handing it to a thread: itemsets times transactions, and tables.
PRODUCTS_WORTH_A_THREAD = 1_000_000
TABLES_WORTH_A_THREAD = 2500

# `evaluate` takes its itemsets in runs of this many codes, or of this many Python lists. Longer
# runs share more prefixes, and take more memory.
CODES_PER_RUN = 1 << 19
LISTS_PER_RUN = 1 << 14
