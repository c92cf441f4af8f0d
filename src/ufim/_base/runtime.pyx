"""What loops that hold no GIL need: memory, Ctrl-C and the floating-point mode.

A Buffer grows on demand and raises MemoryError if it cannot. A WorkMeter counts a thread's work,
and takes the GIL now and then to see whether it should stop. runtime.pxd has the inline functions
that most callers use.
"""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ufim._base cimport native_tuning as tuning

cdef extern from "Python.h" nogil:
    void* PyGILState_GetThisThreadState()
    int PyGILState_Ensure()

cdef enum:
    CACHE_LINE = 64
    LARGEST_SMALL_PAGE = 64 << 10
    HUGE_PAGE = 2 << 20


class Stopped(Exception):
    """Ends a thread's work because another thread failed or was interrupted."""


cdef class ThreadFlags:
    """Flags that the threads of one run watch while they hold no GIL."""

    def request_stop(self):
        write_flag(&self.stop, True)

    def set_work_wanted(self, bint work_wanted):
        write_flag(&self.work_wanted, work_wanted)


cdef class _Block:
    """Owns a buffer's memory, and lends it to NumPy."""
    cdef Buffer memory
    cdef Py_ssize_t n_bytes

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.memory.data, self.n_bytes, False, flags)

    def __dealloc__(self):
        if self.memory.capacity > HUGE_PAGE:  # malloc might keep the pages
            give_back_pages(self.memory.data, self.memory.capacity)
        release(&self.memory)


cdef int allocate(Buffer* buffer, Py_ssize_t capacity) except -1 nogil:
    """Give the buffer new memory, without freeing the old.

    A large buffer is laid on huge pages, whose first touch costs a tenth as much.
    """
    cdef Py_ssize_t alignment = HUGE_PAGE if capacity > HUGE_PAGE // 2 else CACHE_LINE
    capacity = (capacity + alignment - 1) & -alignment
    cdef char* allocation = <char*>malloc(capacity + alignment)
    cdef bint is_foreign_thread
    if allocation == NULL:
        is_foreign_thread = PyGILState_GetThisThreadState() == NULL
        with gil:
            if is_foreign_thread:  # keep its state, or the exception would vanish with the GIL
                PyGILState_Ensure()
            raise MemoryError(f"could not allocate {capacity:,} bytes")
    buffer.allocation, buffer.capacity = allocation, capacity
    buffer.data = allocation + alignment - <uintptr_t>allocation % alignment
    if alignment == HUGE_PAGE:
        prefer_huge_pages(buffer.data, capacity)
    return 0


cdef int replace(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil:
    """Grow the buffer to more than n_bytes, and lose its contents."""
    cdef Py_ssize_t capacity = max(n_bytes + 1, buffer.capacity + buffer.capacity // 2)
    release(buffer)
    return allocate(buffer, capacity)


cdef int enlarge(Buffer* buffer, Py_ssize_t n_bytes) except -1 nogil:
    """Grow the buffer to more than n_bytes, and keep its contents."""
    cdef Buffer old = buffer[0]
    cdef int growth = 4 if HUGE_PAGE <= old.capacity < 16 * HUGE_PAGE else 2  # spares a copy
    allocate(buffer, max(n_bytes + tuning.LEAST_GROWTH, growth * old.capacity))
    cdef Py_ssize_t copied = 0, step
    while copied < old.capacity:  # in steps, so that the contents are never held twice
        step = min(old.capacity - copied, <Py_ssize_t>tuning.BYTES_MOVED_AT_ONCE)
        memcpy(buffer.data + copied, old.data + copied, step)
        if old.capacity > HUGE_PAGE:
            give_back_pages(old.data + copied, step)
        copied += step
    release(&old)
    return 0


def empty_block(Py_ssize_t n_bytes):
    """Return uninitialised memory for NumPy arrays to be laid over."""
    cdef Buffer buffer = Buffer(NULL, NULL, 0, 0)
    allocate(&buffer, n_bytes)
    return memoryview(hand_over(&buffer, n_bytes))


cdef void release(Buffer* buffer) noexcept nogil:
    """Free the buffer's memory, and leave it empty and ready for use."""
    free(buffer.allocation)
    buffer.data = buffer.allocation = NULL
    buffer.capacity = buffer.size = 0


cdef object hand_over(Buffer* buffer, Py_ssize_t n_bytes):
    """Move the first n_bytes into a Python object with the buffer protocol; empty the buffer."""
    cdef _Block block = _Block()
    cdef Py_ssize_t used = (n_bytes + LARGEST_SMALL_PAGE) & -LARGEST_SMALL_PAGE
    if buffer.capacity >= HUGE_PAGE and used < buffer.capacity:
        give_back_pages(buffer.data + used, buffer.capacity - used)
    block.memory = buffer[0]
    block.n_bytes = n_bytes
    buffer.allocation = NULL
    release(buffer)
    return block


cdef void begin_work(WorkMeter* meter, bint flush_denormals) noexcept nogil:
    """Reset the meter and, if asked, have this thread treat denormal numbers as 0 until `end_work`.

    Long products underflow into denormals, which many processors handle slowly.
    """
    meter.work = 0
    meter.next_check = tuning.CYCLES_BETWEEN_CHECKS
    meter.callers_float_mode = float_mode()
    if flush_denormals:
        set_float_mode(meter.callers_float_mode | FLUSH_DENORMALS)


cdef void end_work(WorkMeter* meter) noexcept nogil:
    """Restore the floating-point mode that `begin_work` found."""
    set_float_mode(meter.callers_float_mode)


cdef int check_for_interrupt(WorkMeter* meter) except -1 nogil:
    """Run Python's signal handlers, and raise Stopped if another thread has asked for that."""
    cdef unsigned working_mode = float_mode()
    meter.next_check = meter.work + tuning.CYCLES_BETWEEN_CHECKS
    end_work(meter)  # signal handlers are the caller's code
    with gil:
        PyErr_CheckSignals()
        if meter.stop != NULL and read_flag(meter.stop):
            raise Stopped
    set_float_mode(working_mode)
    return 0
