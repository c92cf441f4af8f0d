"""What this installation runs on."""

from __future__ import annotations

import platform

import numpy as np

from ufim._base.threads import usable_cpus
from ufim._base.version import __version__
from ufim._kernels import dispatch


def show_config() -> None:
    """Print the versions in use, the vector kernels that were chosen, and the default threads."""
    print(
        f"ufim {__version__}\n"
        f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}\n"
        f"kernels: {dispatch.chosen} (doubles per vector: {dispatch.lanes})\n"
        f"available kernels: {', '.join(dispatch.available)} (set UFIM_KERNELS to choose)\n"
        f"threads: {usable_cpus()}"
    )
