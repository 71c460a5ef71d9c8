"""Shows that the tests notice each rounding margin: with it set to zero, some test fails.

    python tools/zero_margins.py [WORD...]      every margin, or those whose names have a WORD

One scratch build, in build/margins, multiplies each margin by a switch that an environment
variable turns off. It starts from the checkout's build, and compiles only what the switches touch.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SCRATCH = CHECKOUT / "build" / "margins"
TESTS = ["tests/test_seeding.py", "tests/test_margins.py", "-k", "margins or draw or mass or gain"]

# For each margin: its file, then the text before it, the margin itself, and the text after it.
MARGINS = {
    "quick score": ("simd/tiles.pxi", "return ", "(6 * d + 32)", ""),
    "sharp score, relative": ("simd/tiles.pxi", "a = ", "(<float>0.5 * centers.d + 8)", ""),
    "sharp score, far from the origin": ("simd/tiles.pxi", "", "<float>2.1", " * ROUNDING"),
    "index in a score's low bits": ("simd/ranks.pxi", "", "2 * tags", " * ROUNDING"),
    "screens' underflow": ("search/frame.pyx", "<float>(", "ldexp(1, -40)", ""),
    "exact formula's underflow": ("search/frame.pyx", "", "ldexp(frame.scale, -536)", ""),
    "box, relative": ("simd/boxes.pxi", "rounding = ", "1.5e-14", ""),
    "box, underflow": ("simd/boxes.pxi", "d_set(", "1e-307", ")"),
    "cell's edges": ("search/cells.pyx", "* ", "1e-6", ""),
    "sketch": ("simd/sketch.pxi", "float e = ", "quick_error(d)", ""),
    "lead, score": ("simd/leads.pxi", "(1 - ", "2", " * quick_error"),
    "lead, index in low bits": ("simd/leads.pxi", "= ", "2 * tags", " * ROUNDING"),
    "lead, due": ("simd/leads.pxi", "(1 - ", "4", " * ROUNDING"),
    "lead, clock": ("search/leads.pyx", "(1 + ", "3e-7", ")"),
    "codes, residual": ("simd/codes.pxi", "", "<float>1.01", " * sqrtf"),
    "codes, frame": ("simd/codes.pxi", "+ ", "16", " * ROUNDING"),
    "codes, 16-bit sums": ("simd/codes.pxi", "f_set(", "0.503", ")"),
    "coded score, from below": ("simd/codes.pxi", "(1 - ", "10", " * ROUNDING)"),
    "coded score, from above": ("simd/scores.pxi", "f_set(", "64", " * ROUNDING)"),
    "bound from a distance, upper": ("search/drift.pxd", "(1 + ", "1e-6", ")"),
    "bound from a distance, lower": ("search/drift.pxd", "(1 - ", "1e-6", ")"),
    "ageing an upper bound": ("search/bounds.pyx", "(1 + ", "3e-7", ")"),
    "ageing a lower bound": ("simd/sweep.pxi", "(1 - ", "4", " * ROUNDING)"),
    "ageing a gap": ("simd/gaps.pxi", "(1 - ", "4", " * ROUNDING)"),
    "gap, score": ("simd/gaps.pxi", "(1 - ", "2", " * quick_error"),
    "gap, roots": ("simd/gaps.pxi", "(1 - ", "8", " * ROUNDING)"),
    "float32 skim, relative": ("simd/table.pxd", "* ", "1.5e-7", ")"),
    "float32 skim, underflow": ("simd/table.pxd", "+ ", "1e-30", ""),
    "bound from a float32 square": ("search/rivals.pyx", "= ", "rows.skim_error", ""),
    "float32 rivals, underflow": ("dense.pyx", "> ", "1e-20", ""),
    "squares that share a root": ("search/base.pyx", "(1 - ", "1e-15", ")"),
    "k-means++ draw, relative": ("masses.pyx", "* ", "4.5e-16", " * total"),
    "k-means++ draw, underflow": ("masses.pyx", "* ", "1e-307", ""),
    "k-means++ gain, relative": ("potential.pyx", "*= 1 - ", "1e-4", ""),
    "k-means++ gain, small weights": ("potential.pyx", "else ", "1e-10", ")"),
    "variance": ("lloyd.pyx", "* ", "1e-15", " +"),
    "mean, double-double": ("simd/limbs.pxi", "d_div(d_set(", "4", "), by.high)"),
    "mean, last roundings": ("simd/limbs.pxi", "d_set(", "1e-15", ")"),
    "mean, subnormal": ("simd/limbs.pxi", "d_set(", "1e-300", ")"),
    "sparse distance": ("sparse.pyx", "error = ", "2 * error + 1e-15 * fabs(low)", ""),
}
# No test notices these alone. Each is a few roundings on top of a wider margin that has slack.
OVERLAPPED = {
    *("codes, frame", "bound from a distance, upper", "bound from a distance, lower"),
    *("ageing an upper bound", "ageing a lower bound", "ageing a gap"),
    *("gap, score", "gap, roots", "k-means++ gain, relative", "float32 rivals, underflow"),
    *("sketch", "lead, score", "lead, due", "lead, clock"),
}

SWITCH = '''
cdef extern from *:
    """
    #ifndef MARGIN_SWITCH
    #define MARGIN_SWITCH
    #include <stdlib.h>
    static int zeroed;
    __attribute__((constructor)) static void read_zeroed(void) { zeroed = atoi(getenv("ZEROED")); }
    #endif
    """
    int zeroed_{number} "zeroed"
'''


def switched_sources() -> dict[Path, str]:
    sources: dict[Path, str] = {}
    for number, (name, (file, before, margin, after)) in enumerate(MARGINS.items()):
        path = Path("kmeans_c/_engine", file)
        text = sources.get(path) or (CHECKOUT / path).read_text()
        if (count := text.count(before + margin + after)) != 1:
            sys.exit(f"{name!r} is stale: {path} has {before + margin + after!r} {count} times")
        switched = f"{before}(({margin}) * (zeroed_{number} != {number})){after}"
        sources[path] = text.replace(before + margin + after, switched)
        sources[path] += SWITCH.replace("{number}", str(number))
    return sources


def build() -> None:
    sources = switched_sources()
    if not SCRATCH.exists():
        skip = shutil.ignore_patterns("platforms", "margins", "check-*", "temp.*")
        shutil.copytree(CHECKOUT / "build", SCRATCH / "build", ignore=skip)
    for old in SCRATCH.glob("kmeans_c/**/*.pyx"):
        if not (CHECKOUT / old.relative_to(SCRATCH)).exists():
            old.unlink()
    listed = subprocess.check_output(["git", "ls-files"], cwd=CHECKOUT, text=True)
    for path in map(Path, listed.splitlines()):
        copy = SCRATCH / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path not in sources:
            shutil.copy2(CHECKOUT / path, copy)
        elif not copy.exists() or copy.read_text() != sources[path]:
            copy.write_text(sources[path])
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=SCRATCH, check=True)


def first_failure(number: int) -> str | None:
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", "-p", "no:cacheprovider", *TESTS]
    env = {**os.environ, "ZEROED": str(number), "PYTHONPATH": str(SCRATCH)}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}  # a quicker start
    done = subprocess.run(command, cwd=SCRATCH, env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return re.findall(r"^FAILED \S+?::(\S+)", done.stdout, re.M)[0] if done.returncode else None


def main() -> bool:
    build()
    words = sys.argv[1:] or [""]
    chosen = {name: i for i, name in enumerate(MARGINS) if any(word in name for word in words)}
    missed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = pool.map(first_failure, [-1, *chosen.values()])
        if failure := next(failures):
            sys.exit(f"{failure} fails with every margin in place")
        for name, failure in zip(chosen, failures, strict=True):
            missed |= not failure and name not in OVERLAPPED
            print(f"{name:36}{failure or ('overlapped' if name in OVERLAPPED else 'UNNOTICED')}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
