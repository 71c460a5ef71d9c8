"""Says what this installation runs on."""

import numpy as np

import kmeans_c
from kmeans_c._engine import machine
from kmeans_c._engine.simd import dispatch


def show_config() -> None:
    """Print the versions, the instruction set in use, and the default number of threads."""
    print(f"kmeans_c {kmeans_c.__version__}, NumPy {np.__version__}")
    print(f"instruction set: {dispatch.level()}")
    print(f"available to KMEANS_C_SIMD: {', '.join(dispatch.available())}")
    print(f"threads: {machine.cpus()}")
