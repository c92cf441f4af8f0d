"""Constants of the results that change only speed and memory, never what is returned."""

# Rows that are converted or written at a time. An estimate: fewer pay Python's overhead more
# often, and more outgrow the cache and delay Ctrl-C.
RESULT_ROWS_AT_ONCE = 1 << 15

# Values that `largest` compares at a time. An estimate, with the same trade.
VALUES_RANKED_AT_ONCE = 1 << 16
