"""Turn a file's lists of labels into sets, and check them on the way.

Both functions append to sets whose arrays have room: set i is ``codes[offsets[i]:offsets[i + 1]]``.
Native code relies on every set's codes to be known and to ascend, so other lists are refused.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.boundscheck(True)
def append_lists(
    int64_t[::1] offsets, int32_t[::1] codes, const int64_t[::1] bounds, const int64_t[::1] places,
    const int64_t[::1] code_at,
):
    """Write a set for each list ``places[bounds[i]:bounds[i + 1]]``, from ``offsets[0]`` on.

    A place is a position in `code_at`, which has -1 for a label that is no item.
    """
    cdef int64_t row, i, code, last, end = offsets[0]
    for row in range(bounds.shape[0] - 1):
        last = -1
        for i in range(bounds[row], bounds[row + 1]):
            code = code_at[places[i]] if 0 <= places[i] < code_at.shape[0] else -1
            if code <= last:
                raise ValueError("a row has an unknown item, or one twice or out of order")
            codes[end], last, end = <int32_t>code, code, end + 1
        if last < 0:
            raise ValueError("a set is empty")
        offsets[row + 1] = end


def append_unions(int64_t[::1] offsets, int32_t[::1] codes, Py_ssize_t n):
    """Write the union of the sets i and n + i as set 2n + i, for each i below n."""
    cdef int64_t row, a, b, a_end, b_end, end = offsets[2 * n]
    for row in range(n):
        a, a_end, b, b_end = offsets[row], offsets[row + 1], offsets[n + row], offsets[n + row + 1]
        while a < a_end or b < b_end:
            if b == b_end or (a < a_end and codes[a] < codes[b]):
                codes[end], a = codes[a], a + 1
            elif a == a_end or codes[b] < codes[a]:
                codes[end], b = codes[b], b + 1
            else:
                raise ValueError("a rule has an item twice")
            end += 1
        offsets[2 * n + row + 1] = end
