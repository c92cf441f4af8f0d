"""Choose, once at import, the widest kernels that this processor runs.

Other modules cimport `kernels` and call through it. The variable UFIM_KERNELS overrides the choice.
"""

import os
from importlib import import_module

from libc.stdint cimport uintptr_t

cdef extern from "_base/platform.h":
    bint has_avx2 "ufim_has_avx2"()
    bint has_avx512 "ufim_has_avx512"()

available = ("baseline", "avx2", "avx512")[:1 + has_avx2() + (has_avx2() and has_avx512())]
chosen = os.environ.get("UFIM_KERNELS") or available[len(available) - 1]
if chosen not in available:
    raise ImportError(f"UFIM_KERNELS is {chosen!r}, but this processor runs {', '.join(available)}")

kernels = <const Kernels*><uintptr_t>import_module(f"ufim._kernels.{chosen}").table_address
lanes = kernels.lanes
