cdef extern from "_base/platform.h" nogil:
    const unsigned FLUSH_DENORMALS "UFIM_FLUSH_DENORMALS"
    unsigned float_mode "ufim_float_mode"()
    void set_float_mode "ufim_set_float_mode"(unsigned mode)
    void prefetch "ufim_prefetch"(const void* address)
    int read_flag "ufim_read_flag"(const int* flag)
    void write_flag "ufim_write_flag"(int* flag, int value)
    void give_back_pages "ufim_give_back_pages"(void* start, size_t size)
    void prefer_huge_pages "ufim_prefer_huge_pages"(void* start, size_t size)
    void fence "ufim_fence"(void* start, size_t used, size_t size)


# Memory that grows on demand. All zeros is an empty buffer.
cdef struct Buffer:
    char* data
    char* allocation
    Py_ssize_t capacity

# Counts work, in rough processor cycles, so that long loops can be interrupted.
cdef struct Pace:
    double work
    double next_check
    const int* stop
    unsigned callers_float_mode


cdef class Signals:
    cdef int stop
    cdef int hungry


cdef int replace(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil
cdef int enlarge(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil
cdef void release(Buffer* buffer) noexcept nogil
cdef object hand_over(Buffer* buffer, Py_ssize_t n_bytes)

cdef void begin_work(Pace* pace, bint flush_denormals) noexcept nogil
cdef void end_work(Pace* pace) noexcept nogil
cdef int check_for_interrupt(Pace* pace) except -1 nogil


cdef inline void* reserve(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Room for n_bytes, aligned to a cache line. The contents may be lost."""
    if n_bytes >= buffer.capacity:
        replace(buffer, n_bytes)
    fence(buffer.data, n_bytes, buffer.capacity)
    return buffer.data


cdef inline void* extend(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Room for n_bytes, keeping the contents."""
    if n_bytes >= buffer.capacity:
        enlarge(buffer, n_bytes)
    return buffer.data


cdef inline int spend(Pace* pace, double work) except -1 nogil:
    pace.work += work
    return check_for_interrupt(pace) if pace.work > pace.next_check else 0
