"""The environment that contestants run in, and the description of it that heads each report."""

import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGES = "kmeans_c numpy scipy scikit-learn scikit-learn-intelex faiss-cpu superkmeans mlpack"
AVX2_NOTE = (
    "kmeans_c, FAISS, NumPy, OpenBLAS and MKL are held to AVX2. The kernels of intelex and "
    "SuperKMeans themselves have no switch, and may use more"
)


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def cpu_features() -> list[str]:
    features = np.show_config(mode="dicts")["SIMD Extensions"]
    return features["baseline"] + features.get("found", [])


def avx512_features() -> list[str]:
    return [name for name in cpu_features() if name.startswith(("AVX512", "X86_V4"))]


def best_openblas_core() -> str | None:
    """Name the fastest OpenBLAS kernels that this CPU can run, if it is a recent x86."""
    features = set(cpu_features())
    if features & {"X86_V4", "AVX512_SKX"}:
        return "SkylakeX"
    return "Haswell" if features & {"X86_V3", "AVX2"} else None


def environment(threads: int, simd: str | None, old_openblas: bool = False) -> dict[str, str]:
    """Build the environment variables of one contestant's process.

    `old_openblas` is for a wheel whose OpenBLAS is older than the CPU. FAISS 1.16 bundles 0.3.15,
    which takes a Zen 5 for a Barcelona and then labels `sift` three times slower than it can.
    """
    env = dict(os.environ)
    # Inherited values would hold OpenBLAS to kernels and block sizes meant for another CPU.
    env.pop("OPENBLAS_CORETYPE", None)
    env.pop("OPENBLAS_L2_SIZE", None)
    for library in ("OMP", "OPENBLAS", "MKL"):
        env[f"{library}_NUM_THREADS"] = str(threads)
    if simd == "avx2":
        env |= {
            "KMEANS_C_SIMD": "avx2",
            "FAISS_SIMD_LEVEL": "AVX2",  # Wheels that dispatch at run time.
            "FAISS_OPT_LEVEL": "AVX2",  # Wheels with one library per instruction set.
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
            "OPENBLAS_CORETYPE": "Haswell",
            "NPY_DISABLE_CPU_FEATURES": " ".join(avx512_features()),
        }
    elif old_openblas and (core := best_openblas_core()):
        env["OPENBLAS_CORETYPE"] = core
    return env


def run_python(
    arguments: list[str], env: dict[str, str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run a fresh interpreter in the checkout, and capture what it prints."""
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, input=stdin, env=env, cwd=CHECKOUT, capture_output=True, check=False
    )


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if len(fields) < 3:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def describe(threads: int, simd: str | None) -> dict[str, str]:
    """List what a reader needs to repeat the run."""
    probe = run_python(
        ["-c", "import kmeans_c; kmeans_c.show_config()"], environment(threads, simd)
    )
    config = "; ".join(" ".join(line.split()) for line in probe.stdout.decode().splitlines())
    versions = [f"{package} {version(package)}" for package in PACKAGES.split()]
    return {
        "Command": " ".join(["python -m benchmarks", *sys.argv[1:]]),
        "CPU": cpu_name(),
        "Instruction set": AVX2_NOTE if simd else " ".join(cpu_features()),
        "Threads": str(threads),
        "kmeans_c": config if probe.returncode == 0 else "cannot be imported",
        "Versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }
