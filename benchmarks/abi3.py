"""What the wheels' stable ABI costs: `python -m benchmarks.abi3`, in a checkout built in place."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import report

ROOT = Path(__file__).parent.parent
RELEASE = ROOT / "build/abi3/lib"
ROUNDS = 5
TIME_CALLS = """
import json, timeit
import numpy as np
from kmeans_c import KMeans_class
from kmeans_c.datasets import load_iris

iris, large = load_iris().data, np.random.default_rng(0).random((50_000, 16))
model = KMeans_class(3, random_state=0).fit(iris)
calls = {
    "fit iris": (200, lambda: KMeans_class(3, random_state=0).fit(iris)),
    "fit iris, k-means++": (200, lambda: KMeans_class(3, init="k-means++", random_state=0).fit(iris)),
    "predict iris": (500, lambda: model.predict(iris)),
    "predict one row": (500, lambda: model.predict(iris[:1])),
    "transform iris": (500, lambda: model.transform(iris)),
    "fit 50,000 x 16, K = 64": (1, lambda: KMeans_class(64, 20, random_state=0).fit(large)),
}
print(json.dumps({name: min(timeit.repeat(f, number=n)) / n for name, (n, f) in calls.items()}))
"""


def seconds(folder: Path) -> dict[str, float]:
    """Time each call with the package that is in this folder."""
    times: dict[str, float] = json.loads(
        subprocess.check_output([sys.executable, "-c", TIME_CALLS], cwd=folder)
    )
    return times


def main() -> None:
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build", "-b", RELEASE.parent, "--build-lib", RELEASE],
        cwd=ROOT,
        env=os.environ | {"CIBUILDWHEEL": "1"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    rounds = [(seconds(ROOT), seconds(RELEASE)) for _ in range(ROUNDS)]
    lines = []
    for call in rounds[0][0]:
        source, wheel = (min(pair[side][call] for pair in rounds) for side in (0, 1))
        lines.append(
            {
                "Call": call,
                "Source install (µs)": f"{source * 1e6:,.1f}",
                "abi3 wheel (µs)": f"{wheel * 1e6:,.1f}",
                "Change": f"{wheel / source - 1:+.0%}",
            }
        )
    print(report.table(lines))


if __name__ == "__main__":
    main()
