# The constants of this layer's native code that change only speed or memory. All are estimates.

cdef enum:
    # A loop takes the GIL to look for Ctrl-C this often. More often would slow the other threads.
    CYCLES_BETWEEN_CHECKS = 50_000_000

    LEAST_GROWTH = 256  # bytes, so that a small buffer is not moved again and again
    BYTES_MOVED_AT_ONCE = 8 << 20  # the most that a growing buffer holds twice

    # The itemset table asks memory for this many slots before it reads the first.
    LOOKUP_BATCH = 32
    # Its rough costs, for the work meter.
    CYCLES_PER_SLOT = 100  # mostly a cache miss
    CYCLES_PER_CODE = 5
