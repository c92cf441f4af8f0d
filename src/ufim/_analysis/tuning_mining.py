"""Constants of the miners. They change speed and memory, never an answer."""

# Holding an answer, and the forecast. All are estimates, which trade the time that an answer
# which fits loses to the forecast against the time that a hopeless one takes to be refused.
# -----------------------------------
HELD_BATCH = 1 << 21  # itemsets
BYTES_BEFORE_COUNTING = 600 << 20  # past this, the answer is counted before more is held
SECONDS_BEFORE_FORECAST = 0.4
FORECAST_SHARE = 0.02  # of the search's time, spent or foreseen
FORECAST_SHARE_IF_TOO_MANY = 4.0  # while the dives put the answer above the limit
SECONDS_PER_ITEMSET = 3e-7  # by which the search's time is foreseen
ITEMS_WORTH_AN_EARLY_DIVE = 1600  # whose level of pairs would keep the forecast waiting
FOUND_PER_ITEM_WORTH_PASSES = 12  # on partitions, where each step of a dive reads the data

# Top-k
# -----
# The threshold is raised after each batch, at a cost of about k. These two are estimates.
BATCHES_PER_K = 4
SMALLEST_BATCH = 32
# For a large k, a pilot search that is so many times smaller makes the guess. On ten data sets at
# k = 10,000 or 20,000, searches took up to 5 times as long without it; at k = 100 it is not used.
PILOT_RATIO = 13
LEAST_K_FOR_A_PILOT = 400
# A guess aims at so many times k itemsets, since too few cost a second search. An estimate.
AIM = 1.5
RANKS_TO_FIT_OVER = 6  # the ratio of the two ranks whose supports give the power law; an estimate

# An empty result's search for what came nearest may take this long, and twice the failed search's
# time. It is an estimate of what nobody minds.
SECONDS_TO_EXPLAIN = 0.5
