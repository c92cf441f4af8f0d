from libc.string cimport memcpy, memset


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
    Py_ssize_t size  # the bytes that `append` or `lengthen` has written

# Counts a thread's work, in rough processor cycles, and now and then looks for Ctrl-C.
# Get one from `new_meter`, or call `begin_work` on one that is all zeros.
cdef struct WorkMeter:
    double work
    double next_check
    const int* stop  # unless NULL, another thread sets it to end this one's work
    unsigned callers_float_mode


cdef class ThreadFlags:
    cdef int stop
    cdef int work_wanted  # a thread is idle, so the others should offer part of their work


cdef int replace(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil
cdef int enlarge(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil
cdef void release(Buffer* buffer) noexcept nogil
cdef object hand_over(Buffer* buffer, Py_ssize_t n_bytes)

cdef void begin_work(WorkMeter* meter, bint flush_denormals) noexcept nogil
cdef void end_work(WorkMeter* meter) noexcept nogil
cdef int check_for_interrupt(WorkMeter* meter) except -1 nogil


cdef inline void* reserve(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Return room for n_bytes, aligned to a cache line. The old contents may be lost."""
    if n_bytes >= buffer.capacity:
        replace(buffer, n_bytes)
    fence(buffer.data, n_bytes, buffer.capacity)
    return buffer.data


cdef inline void* extend(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Return room for n_bytes, with the old contents at its start."""
    if n_bytes >= buffer.capacity:
        enlarge(buffer, n_bytes)
    return buffer.data


cdef inline int append(Buffer* buffer, const void* source, Py_ssize_t n_bytes) except -1 nogil:
    """Copy n_bytes behind those appended so far."""
    memcpy(<char*>extend(buffer, buffer.size + n_bytes) + buffer.size, source, n_bytes)
    buffer.size += n_bytes
    return 0


cdef inline void* lengthen(Buffer* buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Append zeros until the buffer has n_bytes, which must be above 0, and return its start."""
    if n_bytes > buffer.size:
        memset(<char*>extend(buffer, n_bytes) + buffer.size, 0, n_bytes - buffer.size)
        buffer.size = n_bytes
    return buffer.data


cdef inline void release_all(void* buffers, Py_ssize_t n_bytes) noexcept nogil:
    """Release every Buffer in a struct or an array of n_bytes that holds nothing else."""
    cdef Py_ssize_t i
    for i in range(n_bytes // <Py_ssize_t>sizeof(Buffer)):
        release(<Buffer*>buffers + i)


cdef inline WorkMeter new_meter() noexcept nogil:
    """Make a meter for a loop that keeps the floating-point mode, and so needs no `end_work`."""
    cdef WorkMeter meter
    meter.stop = NULL
    begin_work(&meter, False)
    return meter


cdef inline WorkMeter meter_watching(ThreadFlags flags) noexcept:
    """Make a meter that also stops when the flags, unless None, say so. They must outlive it."""
    cdef WorkMeter meter = new_meter()
    if flags is not None:
        meter.stop = &flags.stop
    return meter


cdef inline int count_work(WorkMeter* meter, double cycles) except -1 nogil:
    """Add to the work done. It may raise what a signal handler raises, or `Stopped`."""
    meter.work += cycles
    return check_for_interrupt(meter) if meter.work > meter.next_check else 0


cdef inline int count_work_with_gil(WorkMeter* meter, double cycles) except -1:
    """Do as `count_work` in a loop that holds the GIL, and let other threads run."""
    meter.work += cycles
    if meter.work > meter.next_check:
        with nogil:
            check_for_interrupt(meter)
    return 0
