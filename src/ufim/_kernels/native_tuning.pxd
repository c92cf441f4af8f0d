# The kernels' constants that change only speed. Each says what it trades off. Unless it gives a
# measurement, the value is an estimate. Sizes that a proof or a caller relies on are in types.pxd.

cdef enum:
    # How far ahead a loop asks for memory: in a column, and among scattered sparse rows.
    # Adding up 96 MB of floats took twice as long at 256 rows, and three times as long at none.
    ROWS_FETCHED_AHEAD = 1024
    FEWEST_ROWS_TO_FETCH = 4096  # in `screen`, which gained 1.2 times on wide scores and `connect`
    SPARSE_ROWS_FETCHED_AHEAD = 12

    # `screen` may give columns up after each tile of rows, and each such look costs a little.
    # Never giving up took 1.4 to 1.8 times as long on 200,000 to 300,000 rows of scores.
    TILES_WANTED = 5
    SHORTEST_TILE = 256  # rows
    LEAST_FLOOR_DIVISOR = 8  # a floor under the mass over this is too low to give anything up early
    FIRST_TILE_FACTOR = 3  # the first tile's share of the rows, over the share that may be lost

    # The same for the test of a perfect column, and for columns of bits.
    VECTORS_BETWEEN_LOOKS = 16
    WORDS_BETWEEN_LOOKS = 32
    # Most witnesses fail in their first words. Without a look at those, counting the closed sets
    # of certain `accidents` took 1.5 times as long.
    WORDS_OF_FIRST_LOOK = 4
