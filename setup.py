"""Compile every .pyx under src/ufim; the kernels once per instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
X86 = PLATFORM.endswith(("x86_64", "amd64", "universal2")) or "x86_64" in os.getenv("ARCHFLAGS", "")
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")
CHECKED = os.getenv("UFIM_BOUNDS_CHECK") == "1"
# MSVC has no operators on vectors, and C++ can define them. Any compiler can take that path.
CPP_KERNELS = MSVC or os.getenv("UFIM_CPP_KERNELS") == "1"
N_JOBS = min(os.cpu_count() or 1, 8)

COMMON = ["/O2"] if MSVC else ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast"]
# The kernels keep their state in registers only when their fixed-length loops are unrolled.
UNROLL = [] if MSVC else ["--param=max-completely-peeled-insns=4000"]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mavx512vpopcntdq"]

# Cython writes this module: one copy of the memoryview and function support that all others use.
SHARED = Path("src/ufim/_cyutility.c")


def instruction_sets() -> dict[str, list[str]]:
    """The kernel modules that platform.h can choose on this target, with their flags."""
    if not X86:
        return {"baseline": []}
    if MSVC:
        return {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
    # A macOS build may be for two architectures at once.
    only_x86 = ["-Xarch_x86_64"] if PLATFORM.startswith("macos") else []
    return {
        name: [word for flag in flags for word in (*only_x86, flag)]
        for name, flags in {"baseline": [], "avx2": AVX2, "avx512": AVX512}.items()
    }


def module_name(source: Path) -> str:
    return ".".join(source.relative_to("src").with_suffix("").parts)


def extension(source: Path, flags: list[str], language: str | None = None) -> Extension:
    return Extension(
        module_name(source),
        [source.as_posix()],
        language=language,
        include_dirs=["src/ufim"],
        depends=[header.as_posix() for header in Path("src/ufim").rglob("*.h")],
        extra_compile_args=COMMON + flags,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
        py_limited_api=ABI3,
    )


def extensions() -> list[Extension]:
    kernels = Path("src/ufim/_kernels")
    per_set = {kernels / f"{name}.pyx" for name in ("baseline", "avx2", "avx512")}
    others = sorted(set(Path("src/ufim").rglob("*.pyx")) - per_set)
    return [extension(source, []) for source in (SHARED, *others)] + [
        extension(kernels / f"{name}.pyx", UNROLL + flags, "c++" if CPP_KERNELS else None)
        for name, flags in instruction_sets().items()
    ]


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=cythonize(
            extensions(),
            build_dir="build/checked" if CHECKED else "build/cython",
            include_path=["src"],
            nthreads=N_JOBS,
            shared_utility_qualified_name=module_name(SHARED),
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "initializedcheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "autotestdict": False,
                "freethreading_compatible": True,
            },
        ),
        options={
            "build_ext": {"parallel": N_JOBS},
            "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
        },
    )
