"""Constants of `estimate` that change only its speed and its memory."""

# Itemsets times labelled transactions in one batch. More spread Python's overhead, and fewer stay
# in the cache. Of 2^15, 2^16 and 2^17, this was the quickest or level on 22,433 x 14 scores.
RESIDUALS_AT_ONCE = 1 << 16
