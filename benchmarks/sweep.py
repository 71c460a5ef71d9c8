"""Generated shapes, to find the cliffs between methods. A cell can be rerun from its name."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

KINDS = ("clustered", "uniform", "heavy")
NAME = re.compile(rf"({'|'.join(KINDS)})-(\d+)x(\d+)-k(\d+)-f(32|64)-s(\d+)")

# 20 epochs of MAX_WORK multiply-adds take the fastest peer two or three seconds on two cores.
MAX_WORK = 8e9
# Under about 16 columns a peer's time goes on comparing distances, not on computing them.
MIN_CHARGED_COLUMNS = 16
MAX_VALUES = 4e7
MIN_ROWS_PER_CENTER = 2


@dataclass(frozen=True)
class Cell:
    """One generated data set, named like ``clustered-100000x32-k100-f32-s1``."""

    kind: str
    rows: int
    columns: int
    k: int
    bits: int
    seed: int

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match = NAME.fullmatch(name)
        return cls(match[1], *map(int, match.groups()[1:])) if match else None

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.rows}x{self.columns}-k{self.k}-f{self.bits}-s{self.seed}"

    @property
    def affordable(self) -> bool:
        return (
            self.rows * self.columns <= MAX_VALUES
            and self.rows * max(self.columns, MIN_CHARGED_COLUMNS) * self.k <= MAX_WORK
            and self.rows >= MIN_ROWS_PER_CENTER * self.k
        )

    def generate(self) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        shape, dtype = (self.rows, self.columns), np.dtype(f"float{self.bits}")
        if self.kind == "uniform":
            return rng.random(shape, dtype)
        if self.kind == "clustered":
            means = 3 * rng.standard_normal((self.k, self.columns), dtype)
            x = rng.standard_normal(shape, dtype)
            x += means[rng.integers(self.k, size=self.rows)]
            return x
        # Multivariate Student's t with 3 degrees of freedom: whole rows lie far out.
        x = rng.standard_normal(shape, dtype)
        x /= np.sqrt(rng.chisquare(3, (self.rows, 1)) / 3)
        return x


def draw(seed: int, count: int) -> list[str]:
    """Name `count` affordable cells, log-uniform in rows, columns and K."""
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    names: list[str] = []
    while len(names) < count:
        # Only columns and K are drawn again, or the caps would make tall cells rare.
        kind, rows = KINDS[len(names) % len(KINDS)], between(100, 10_000_000)
        bits = int(rng.choice((32, 64)))
        while True:
            cell = Cell(kind, rows, between(1, 1536), between(2, 10_000), bits, seed)
            if cell.affordable:
                break
        names.append(cell.name)
    return names
