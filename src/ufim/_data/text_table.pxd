# A hash table from UTF-8 texts to item codes, which it hands out in order of first appearance.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memchr, memcmp, memcpy

from ufim._base.runtime cimport Buffer, append, release
from ufim._data.key_table cimport KeyTable, Slot, fill_slot, find_slot

ctypedef const unsigned char* text


cdef struct TextSpan:
    text start
    text stop


cdef struct TextTable:
    KeyTable keys
    Buffer texts  # each followed by the byte 0xFF, which UTF-8 never holds


cdef inline int append_text(Buffer* store, TextSpan span) except -1 nogil:
    cdef unsigned char end = 0xFF
    append(store, span.start, span.stop - span.start)
    return append(store, &end, 1)


cdef inline bint holds_text(const Buffer* store, size_t start, TextSpan span) noexcept nogil:
    cdef size_t size = span.stop - span.start
    if start + size >= <size_t>store.size or <unsigned char>store.data[start + size] != 0xFF:
        return False
    return memcmp(store.data + start, span.start, size) == 0


cdef inline bytes stored(const Buffer* store):
    """Return a store's texts in the form that `labels.unpacked` takes."""
    return store.data[:store.size] if store.size else b""


cdef inline int32_t code_of_text(TextTable* table, TextSpan label) except -1 nogil:
    cdef size_t i, size = label.stop - label.start
    cdef uint64_t key = size, word
    cdef Slot* slot
    if size < 8:  # a short text, behind its length, is its own key
        for i in range(size):
            key = key << 8 | label.start[i]
        slot = find_slot(&table.keys, key)
    else:
        for i in range(0, size, 8):
            memcpy(&word, label.start + min(i, size - 8), 8)
            key = (key ^ key >> 32 ^ word) * 0xD6E8FEB86659FD93ULL
        while True:
            key |= 1ULL << 63
            slot = find_slot(&table.keys, key)
            if not slot.number or holds_text(&table.texts, slot.note, label):
                break
            key += 1
    if slot.number:
        return slot.number - 1
    if table.texts.size > 0xFFFFFFFFU:
        raise ValueError("the distinct names take over 4 GiB, which is the limit; shorten them")
    slot.note = <uint32_t>table.texts.size
    append_text(&table.texts, label)
    fill_slot(&table.keys, slot, key, <int32_t>table.keys.n_keys)
    return <int32_t>table.keys.n_keys - 1


cdef inline void free_table(TextTable* table) noexcept nogil:
    free(table.keys.slots)
    release(&table.texts)


cdef inline TextSpan span_of(bytes content) noexcept:
    return TextSpan(<text>content, <text>content + len(content))


cdef inline text end_of_line(text at, text end) noexcept nogil:
    cdef text stop = <text>memchr(at, c"\n", end - at)
    return end if stop == NULL else stop


cdef inline bint is_blank(unsigned char byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline unsigned char last_before(text stop) noexcept nogil:
    return (stop - 1)[0]


cdef inline TextSpan trimmed(text start, text stop) noexcept nogil:
    while start < stop and is_blank(start[0]):
        start += 1
    while start < stop and is_blank(last_before(stop)):
        stop -= 1
    return TextSpan(start, stop)
