"""Builds the Cython engine, and its kernels once for each instruction set."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("kmeans_c/_engine")
SIMD = ENGINE / "simd"
GENERATED = Path("build/cython")
SHARED = "kmeans_c._engine._memoryview"  # Cython's memoryview code, once instead of in each module
MSVC = sys.platform == "win32"

# Never -ffast-math or -march=native. Contraction is off because a fused multiply-add changes bits.
FLAGS = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
INLINE = "__forceinline" if MSVC else "inline __attribute__((always_inline))"
AVX2 = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
AVX512 = ["/arch:AVX512"] if MSVC else [*AVX2, *(f"-mavx512{x}" for x in ("f", "bw", "dq", "vl"))]

LEVELS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    LEVELS |= {
        "avx2": [*AVX2, "-DSIMD_AVX2"],
        "avx2_vnni": [*AVX2, "-DSIMD_AVX2", "-DSIMD_VNNI", *([] if MSVC else ["-mavxvnni"])],
        "avx512": [*AVX512, "-DSIMD_AVX512"],
        "avx512_vnni": [
            *AVX512,
            "-DSIMD_AVX512",
            "-DSIMD_VNNI",
            *([] if MSVC else ["-mavx512vnni"]),
        ],
    }


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[SIMD.as_posix()],
        depends=[header.as_posix() for header in SIMD.glob("*.h")],
        extra_compile_args=FLAGS + flags,
    )


def kernels(level: str, flags: list[str]) -> Extension:
    """Each level needs a source file of its own name, or builds mix up their objects."""
    stub = GENERATED / f"kernels_{level}.pyx"
    if not stub.exists():
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text('include "kernels.pxi"\n')
    built = extension(f"kmeans_c._engine.simd.kernels_{level}", stub, flags)
    built.define_macros.append(("CYTHON_INLINE", INLINE))
    return built


modules = [
    extension(".".join(source.with_suffix("").parts), source, [])
    for source in sorted(ENGINE.rglob("*.pyx"))
]
modules += [kernels(level, flags) for level, flags in LEVELS.items()]
modules += [extension(SHARED, GENERATED / "_memoryview.c", [])]

setup(
    ext_modules=cythonize(
        modules,
        build_dir=GENERATED.as_posix(),
        include_path=[".", SIMD.as_posix()],
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
