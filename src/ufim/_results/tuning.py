"""Constants of the results that change only speed and memory, never what is returned."""

# Rows that are converted, ranked or written at a time. An estimate: fewer pay Python's overhead
# more often, and more outgrow the cache and delay Ctrl-C.
RESULT_ROWS_AT_ONCE = 1 << 15

# Rows times steps of a walk that repay handing them to a thread. An estimate.
ROW_STEPS_WORTH_A_THREAD = 1_000_000

# Places for predictions in one block of rows. An estimate: fewer walk the rules more often, and
# more take memory that sparse rows would not fill.
PREDICTIONS_AT_ONCE = 1 << 20
