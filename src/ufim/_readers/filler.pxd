# The lines that hold no data, in every text format.

from libc.string cimport memcmp, strlen

from ufim._data.text_table cimport TextSpan, is_blank


cdef inline bint is_comment(TextSpan line, bint any_comment) noexcept nogil:
    """For a trimmed line that is not empty. Without `any_comment`, #tag is an item."""
    cdef unsigned char mark = line.start[0]
    if mark != c"#" and mark != c"%" and mark != c"@":
        return mark == c"`" and starts_with(line, b"```")
    return (
        any_comment
        or line.stop - line.start == 1
        or is_blank(line.start[1])
        or line.start[1] == mark
        or starts_with(TextSpan(line.start + 1, line.stop), b"\xc2\xa0")  # a no-break space
        or starts_with(line, b"@ITEM=")
        or starts_with(line, b"@CONVERTED_")
    )


cdef inline bint repeats_header(TextSpan line, TextSpan header) noexcept nogil:
    """Files that were joined leave their headers behind, each perhaps with a byte-order mark."""
    if line.start[0] == 0xEF and starts_with(line, b"\xef\xbb\xbf"):
        line.start += 3
    return (
        line.stop - line.start == header.stop - header.start > 0
        and line.start[0] == header.start[0]
        and memcmp(line.start, header.start, line.stop - line.start) == 0
    )


cdef inline bint starts_with(TextSpan line, const char* prefix) noexcept nogil:
    cdef Py_ssize_t size = strlen(prefix)
    return line.stop - line.start >= size and memcmp(line.start, prefix, size) == 0
