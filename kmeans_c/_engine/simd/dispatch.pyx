"""Picks the kernels for this CPU. A module is imported only once the CPU is known to run it."""
import importlib.util
import os

from kmeans_c._engine.simd.cpu cimport CPU_ARM, cpu_has_dot, cpu_id, cpu_saved_state
from kmeans_c._engine.simd.table cimport Kernels

if CPU_ARM:
    LEVELS = ("baseline", "neon", "neon_dot")
else:
    LEVELS = ("baseline", "avx2", "avx2_vnni", "avx512", "avx512_vnni")
MODULE = "kmeans_c._engine.simd.kernels_"

cdef const Kernels* table
cdef str chosen


cdef const Kernels* current() noexcept nogil:
    return table


cdef bint has(unsigned word, unsigned bits):
    return word & bits == bits


cdef tuple cpu_runs():
    """Whether this CPU runs each of the LEVELS."""
    if CPU_ARM:
        return True, True, cpu_has_dot()
    cdef bint avx2 = (
        cpu_id(0, 0, 0) >= 7
        and has(cpu_id(1, 0, 2), 1 << 12 | 1 << 27 | 1 << 28)  # FMA, XGETBV, AVX
        and has(cpu_saved_state(), 0x06)
        and has(cpu_id(7, 0, 1), 1 << 3 | 1 << 5 | 1 << 8)  # BMI1, AVX2, BMI2
    )
    cdef bint avx512 = (
        avx2 and has(cpu_saved_state(), 0xE0) and has(cpu_id(7, 0, 1), 0xC0030000U)  # F DQ BW VL
    )
    return (
        True,
        avx2,
        avx2 and cpu_id(7, 0, 0) >= 1 and has(cpu_id(7, 1, 0), 1 << 4),
        avx512,
        avx512 and has(cpu_id(7, 0, 2), 1 << 11),
    )


def available():
    """The levels that this CPU runs, slowest first, less any that the compiler could not build."""
    runs = [name for name, ok in zip(LEVELS, cpu_runs()) if ok]
    return [name for name in runs if name == "baseline" or importlib.util.find_spec(MODULE + name)]


def level():
    """The level in use."""
    return chosen


def lanes():
    """The floats in one vector at this level."""
    return table.lanes


def use(name):
    """Use the best level that runs here and is no higher than `name`. Not while a call runs."""
    global table, chosen
    if name not in LEVELS:
        raise ValueError(f"KMEANS_C_SIMD is {name!r}; use one of {', '.join(LEVELS)}")
    chosen = [each for each in available() if LEVELS.index(each) <= LEVELS.index(name)].pop()
    module = importlib.import_module(MODULE + chosen)
    table = <const Kernels*><size_t>module.address


use(os.environ.get("KMEANS_C_SIMD", "").strip().lower() or LEVELS[len(LEVELS) - 1])
