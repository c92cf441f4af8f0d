"""Constants that change only the speed of judging given itemsets. The values are estimates."""

# Dense data with this many rows and cells does not stay in the cache, and is judged by tiles.
# On 400,000 x 24 scores, with one thread, `surprising` took 1.7 times as long without them.
TALL_ROWS = 32_768
TALL_CELLS = 3_000_000

# The least work, in itemsets times transactions, that repays handing it to a thread.
PRODUCTS_PER_CHUNK = 1_000_000
