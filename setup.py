"""Builds the Cython engine, and its kernels once for each instruction set.

KMEANS_C_SANITIZE=address,undefined (any -fsanitize list) makes a checking build, with Cython's
bounds checks too, in build/check-address-undefined/lib.
"""

import os
import platform
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECK = os.environ.get("KMEANS_C_SANITIZE", "")
RELEASE = os.environ.get("CIBUILDWHEEL") == "1"  # a published wheel must have every level
MSVC = sys.platform == "win32"

ENGINE = Path("kmeans_c/_engine")
SIMD = ENGINE / "simd"
BUILD = Path("build", f"check-{CHECK.replace(',', '-')}" if CHECK else "")
GENERATED = BUILD / "cython"
SHARED = "kmeans_c._engine._memoryview"  # Cython's memoryview code, once instead of in each module

# Never -ffast-math or -march=native. Contraction is off because a fused multiply-add changes bits.
GNU = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fsigned-char"]
FLAGS = ["/O2", "/fp:precise"] if MSVC else GNU
STRICT = ["-O1", "-g1", "-fno-omit-frame-pointer", "-fno-wrapv", "-fno-sanitize-recover=all"]
SANITIZE = [f"-fsanitize={CHECK}", *STRICT] if CHECK else []
INLINE = "__forceinline" if MSVC else "inline __attribute__((always_inline))"


def levels(machine: str) -> dict[str, list[str]]:
    """The compiler flags of each instruction set above the baseline."""
    if machine in ("aarch64", "arm64") and not MSVC:
        neon = ["-DSIMD_NEON"]
        return {"neon": neon, "neon_dot": [*neon, "-DSIMD_DOT", "-march=armv8.2-a+dotprod"]}
    if machine not in ("x86_64", "amd64"):
        return {}

    def allow(*features: str) -> list[str]:
        return [] if MSVC else [f"-m{feature}" for feature in features]

    shared = allow("avx2", "fma", "bmi", "bmi2")
    wide = allow("avx512f", "avx512bw", "avx512dq", "avx512vl")
    avx2 = ["-DSIMD_AVX2", *(["/arch:AVX2"] if MSVC else shared)]
    avx512 = ["-DSIMD_AVX512", *(["/arch:AVX512"] if MSVC else shared + wide)]
    return {
        "avx2": avx2,
        "avx2_vnni": [*avx2, "-DSIMD_VNNI", *allow("avxvnni")],
        "avx512": avx512,
        "avx512_vnni": [*avx512, "-DSIMD_VNNI", *allow("avx512vnni")],
    }


def target_machine() -> str:
    machine = sysconfig.get_platform().rpartition("-")[2]
    if machine == "universal2":  # no one set of flags suits both halves, so build for this Mac
        machine = platform.machine()
        os.environ["ARCHFLAGS"] = f"-arch {machine}"
    return machine


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[SIMD.as_posix()],
        depends=[header.as_posix() for header in SIMD.glob("*.h")],
        extra_compile_args=FLAGS + flags + SANITIZE,
        extra_link_args=SANITIZE,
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


LEVELS = levels(target_machine())
modules = [
    extension(".".join(source.with_suffix("").parts), source, [])
    for source in sorted(ENGINE.rglob("*.pyx"))
]
modules += [kernels(*level) for level in {"baseline": [], **LEVELS}.items()]
modules += [extension(SHARED, GENERATED / "_memoryview.c", [])]

modules = cythonize(
    modules,
    build_dir=GENERATED.as_posix(),
    include_path=[".", SIMD.as_posix()],
    shared_utility_qualified_name=SHARED,
    compiler_directives={
        "language_level": 3,
        "boundscheck": bool(CHECK),
        "initializedcheck": bool(CHECK),
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
        "binding": False,
        "freethreading_compatible": True,
    },
)
for module in modules:  # cythonize would drop this setting
    # A source install goes on, with a warning, without a level that its compiler is too old for.
    module.optional = not RELEASE and module.name.partition(".kernels_")[2] in LEVELS

setup(
    ext_modules=modules,
    options={
        "build": {"build_base": str(BUILD), **({"build_lib": str(BUILD / "lib")} if CHECK else {})},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
