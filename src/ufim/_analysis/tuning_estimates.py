"""Constants of `estimate` that change only its speed and its memory."""

# A result's rows times the labelled transactions, in one batch. Larger batches fit fewer sets twice
# and take more memory. For 8,932 rules and 500 labels, 2^17 took 37 ms, 2^19 27 ms and 2^21 21 ms.
RESIDUALS_AT_ONCE = 1 << 21
