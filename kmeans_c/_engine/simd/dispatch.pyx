"""Picks the kernels for this CPU. A module is imported only once the CPU is known to run it."""
import importlib
import os

from kmeans_c._engine.simd.cpu cimport cpu_id, cpu_saved_state
from kmeans_c._engine.simd.table cimport Kernels

LEVELS = ("baseline", "avx2", "avx2_vnni", "avx512", "avx512_vnni")

cdef const Kernels* table
cdef str chosen


cdef const Kernels* current() noexcept nogil:
    return table


cdef bint has(unsigned word, unsigned bits):
    return word & bits == bits


def available():
    """The levels that this machine runs, slowest first."""
    cdef bint avx2 = (
        cpu_id(0, 0, 0) >= 7
        and has(cpu_id(1, 0, 2), 1 << 12 | 1 << 27 | 1 << 28)  # FMA, XGETBV, AVX
        and has(cpu_saved_state(), 0x06)
        and has(cpu_id(7, 0, 1), 1 << 3 | 1 << 5 | 1 << 8)  # BMI1, AVX2, BMI2
    )
    cdef bint avx512 = (
        avx2 and has(cpu_saved_state(), 0xE0) and has(cpu_id(7, 0, 1), 0xC0030000U)  # F DQ BW VL
    )
    runs = (
        True,
        avx2,
        avx2 and cpu_id(7, 0, 0) >= 1 and has(cpu_id(7, 1, 0), 1 << 4),
        avx512,
        avx512 and has(cpu_id(7, 0, 2), 1 << 11),
    )
    return [name for name, ok in zip(LEVELS, runs) if ok]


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
    module = importlib.import_module(f"kmeans_c._engine.simd.kernels_{chosen}")
    table = <const Kernels*><size_t>module.address


use(os.environ.get("KMEANS_C_SIMD", "").strip().lower() or LEVELS[len(LEVELS) - 1])
