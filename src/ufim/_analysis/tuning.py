"""Constants of the questions. They change speed and memory, never an answer."""

# Holding an answer, and the forecast
# -----------------------------------
# All are estimates, which trade the time that an answer which fits loses to the forecast against
# the time that a hopeless one takes to be refused.
HELD_BATCH = 1 << 21  # itemsets
BYTES_BEFORE_COUNTING = 600 << 20  # past this, the answer is counted before more is held
SECONDS_BEFORE_FORECAST = 0.4
FORECAST_SHARE = 0.02  # of the search's time, spent or foreseen
MOST_FORECAST_SHARE = 4.0  # while the dives put the answer far above the limit
# Over the first seconds the share grows, until the dives have had this long. It peaks under 9%.
EARLY_SHARE_PER_SECOND, EARLY_DIVE_SECONDS = 0.015, 0.5
# Dives take these biases in turn. In benchmarks/stalls.py, those near 8 and -5 each found families
# that were over a thousand times what fair dives saw.
DIVE_BIASES = (0, 8, -5)
LEAST_SHARE_KEPT = 0.25  # an item that keeps less of the mean is drawn as if it kept this much
# A dive holds as many itemsets as a step can extend in this many products. More give a steadier
# estimate, and fewer give more estimates.
PRODUCTS_PER_DIVE_STEP = 250_000
PRODUCTS_PER_VERDICT = 200
SECONDS_PER_ITEMSET = 3e-7  # by which the search's time is foreseen
ITEMS_WORTH_AN_EARLY_DIVE = 1600  # whose level of pairs would keep the forecast waiting
FOUND_PER_ITEM_WORTH_PASSES = 12  # on partitions, where each step of a dive reads the data

# Top-k
# -----
# The threshold is raised after each batch, at a cost of about k.
BATCHES_PER_K = 4  # an estimate
SMALLEST_BATCH = 128  # at k = 100, 32 took up to 1.16 times as long, and 256 up to 1.37 times
# For a large k, a pilot search that is so many times smaller makes the guess. On ten data sets at
# k = 10,000 or 20,000, searches took up to 5 times as long without it; at k = 100 it is not used.
PILOT_RATIO = 13
LEAST_K_FOR_A_PILOT = 400
# Too few itemsets cost a second search, so a guess aims beyond k. These three are estimates.
AIM = 1.5  # times k, where the guess comes from a sample of the branches
SPARE = 1.1  # times k, where it is extrapolated or the closed sets are sifted
OVERSHOOT = 1.45  # the power to which an extrapolation's ratio of ranks is raised
HELD_PER_K = 3  # itemsets that may wait before the best k are chosen; an estimate
MOST_SIFTED_PER_K = 2  # frequent sets; the direct search took 1.1 to 3 times their search's time
RANKS_TO_FIT_OVER = 6  # the ratio of the two ranks whose supports give the power law; an estimate

# An empty result's search for what came nearest may take this long, and twice the failed search's
# time. It is an estimate of what nobody minds.
SECONDS_TO_EXPLAIN = 0.5

# Rules. All are estimates
# ------------------------
# Items in the antecedents that are tried in one step. More spread Python's overhead, and fewer
# stay in the cache.
RULE_CODES_AT_ONCE = 1 << 19

# Rules whose generalisations are listed together. More share more of them, and take more memory.
RULES_COMPARED_AT_ONCE = 1 << 14

# The dives that foresee too many rules. More of them refuse answers that are nearer the limit.
RULE_DIVES = 1024

# A dive ends once its estimate is this many times the limit, when going on would add little proof.
RULE_DIVE_ENDS_AT = 30

# Findings and given itemsets. All are estimates
# ----------------------------------------------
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

# A sweep. Costs are in products of two doubles, which took 0.2 ns with AVX2: those of a product in
# short integers and in bits, and of the other work on an itemset, in each stratum of a sweep and in
# examining it. They were measured on noise of 4,000 and 20,000 rows.
ROUGH_PRODUCT = 1 / 10
CERTAIN_PRODUCT = 1 / 32
ROUGH_ITEMSET = 150
EXACT_ITEMSET = 4000
# So many of its itemsets show what share would be examined without it. Small sweeps are not tried.
SWEEP_SAMPLE = 64
FEWEST_SWEPT = 10_000
# A block's heads stay in the second-level cache.
HEADS_AT_ONCE = 191
TAILS_AT_ONCE = 400
BLOCKS_BETWEEN_BARS = 8  # for each thread
# A contrast's variance is bounded from the hits or the misses: the fewer, if they have this share.
LEAST_SHARE_FOR_VARIANCE = 1 / 16

# A table of supports holds this many numbers (256 MB) before it starts afresh, and one call may
# add this many. More take more memory, and save measuring a set again.
MOST_SUPPORTS_KEPT = 1 << 25
SUPPORTS_AT_ONCE = 1 << 23

# Distinct contrasts list all the findings once there are at most so many itemsets for each that has
# been measured. On the Adult table that is after the first search, and three times as quick.
LISTED_PER_SET_MET = 16

# Under soft weights, bits cost 0.12 ns for each row, and sparse columns 1.5 ns for each entry.
ROWS_PER_WEIGHTED_BIT = 12

# The order of the rows is first looked for in so many items, which often settles it.
FIRST_SURVEYED = 32

# So many splits' p-values are remembered. More take more memory, and save reading the rows again.
MOST_TESTS_KEPT = 1 << 16

# The least work that repays handing it to a thread: itemsets times transactions, and tables.
PRODUCTS_WORTH_A_THREAD = 1_000_000
TABLES_WORTH_A_THREAD = 2500

# `evaluate` takes its itemsets in runs of this many codes. Longer runs share more prefixes, and
# take more memory.
CODES_PER_RUN = 1 << 19

# `estimate`
# ----------
# A result's rows times the labelled transactions, in one batch. Larger batches fit fewer sets twice
# and take more memory. For 5,138 rules and 500 labels, 2^17 took 44 ms, 2^19 30 ms and 2^21 18 ms.
RESIDUALS_AT_ONCE = 1 << 21
