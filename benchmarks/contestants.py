"""How each library is asked to do each job.

A job's method takes a workload, a seed and a thread count, does what is not timed (imports, the
starting rows, a peer's conversion to the only type it takes), and returns the call that is timed.
Every such call labels every row.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.measure import Answer, Call
from benchmarks.workloads import Workload

LLOYD_EPOCHS = 20


def sampled_settings(n: int, d: int, k: int) -> dict[str, Any]:
    """Give our settings for reaching the sum of squares of FAISS's default, as in the docs."""
    if d <= 4:
        return {"init": "k-means++", "max_samples": 64 * k, "epochs": 3}
    if n > 256 * k:
        return {"max_samples": 512 * k + 4096, "epochs": 15}
    return {"epochs": 45}


@dataclass(frozen=True)
class Contestant:
    name: str

    is_peer = True
    old_openblas = False

    def accepts(self, workload: Workload) -> bool:
        return True


class Ours(Contestant):
    is_peer = False

    def fit(self, workload: Workload, threads: int, **settings: Any) -> Call:
        from kmeans_c import KMeans_class

        def call() -> Answer:
            model = KMeans_class(workload.k, n_threads=threads, **settings).fit(workload.x)
            return Answer(model.centers_, model.labels_)

        return call

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        return self.fit(workload, threads, init=workload.starts(seed), epochs=LLOYD_EPOCHS, tol=0.0)

    def default(self, workload: Workload, seed: int, threads: int) -> Call:
        return self.fit(
            workload, threads, init="k-means++", epochs=300, tol=1e-4, random_state=seed
        )

    def sampled(self, workload: Workload, seed: int, threads: int) -> Call:
        settings = sampled_settings(*workload.x.shape, workload.k)
        return self.fit(workload, threads, random_state=seed, **settings)

    def fitted(self, centers: np.ndarray, threads: int) -> Any:
        from kmeans_c import KMeans_class

        model = KMeans_class(len(centers), n_threads=threads)
        model.centers_ = centers
        return model

    def predict(self, workload: Workload, seed: int, threads: int) -> Call:
        centers = workload.fitted_centers()
        model = self.fitted(centers, threads)
        return lambda: Answer(centers, model.predict(workload.x))


@dataclass(frozen=True)
class Estimator(Contestant):
    """Any ``KMeans`` with scikit-learn's interface."""

    module: str
    algorithm: str = "lloyd"
    takes_n_jobs: bool = False
    is_peer: bool = True

    def load(self, threads: int) -> tuple[type, dict[str, Any]]:
        """Import the class, and give the arguments that every job passes to it."""
        from threadpoolctl import threadpool_limits

        kmeans = import_module(self.module).KMeans
        threadpool_limits(threads)
        arguments = {"n_jobs": threads} if self.takes_n_jobs else {}
        return kmeans, {"algorithm": self.algorithm, **arguments}

    def fit(self, workload: Workload, threads: int, **settings: Any) -> Call:
        kmeans, arguments = self.load(threads)

        def call() -> Answer:
            model = kmeans(workload.k, **arguments, **settings).fit(workload.x)
            return Answer(model.cluster_centers_, model.labels_)

        return call

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        starts = workload.starts(seed)
        return self.fit(workload, threads, init=starts, n_init=1, max_iter=LLOYD_EPOCHS, tol=0.0)

    def default(self, workload: Workload, seed: int, threads: int) -> Call:
        return self.fit(workload, threads, random_state=seed)

    def predict(self, workload: Workload, seed: int, threads: int) -> Call:
        kmeans, arguments = self.load(threads)
        centers = workload.fitted_centers()
        # The public way to load centres is to fit on them; twice, as intelex needs rows > K.
        model = kmeans(workload.k, init=centers, n_init=1, max_iter=1, **arguments)
        model.fit(np.vstack([centers, centers]))
        return lambda: Answer(centers, model.predict(workload.x))


class Faiss(Contestant):
    old_openblas = True

    def accepts(self, workload: Workload) -> bool:
        return not sparse.issparse(workload.x)

    def fit(self, workload: Workload, starts: np.ndarray | None, **settings: Any) -> Call:
        import faiss

        x = as_float32(workload.x)

        def call() -> Answer:
            # min_points_per_centroid only decides whether a warning is printed.
            model = faiss.Kmeans(x.shape[1], workload.k, min_points_per_centroid=1, **settings)
            model.train(x, init_centroids=starts)
            return Answer(model.centroids, model.index.search(x, 1)[1])

        return call

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        starts, rows = as_float32(workload.starts(seed)), workload.x.shape[0]
        every_row = rows // workload.k + 1
        return self.fit(workload, starts, niter=LLOYD_EPOCHS, max_points_per_centroid=every_row)

    def sampled(self, workload: Workload, seed: int, threads: int) -> Call:
        return self.fit(workload, None, seed=1234 + seed)  # 1234 is its default.

    def fitted(self, centers: np.ndarray) -> Any:
        import faiss

        index = faiss.IndexFlatL2(centers.shape[1])
        index.add(as_float32(centers))
        return index

    def predict(self, workload: Workload, seed: int, threads: int) -> Call:
        centers, x = workload.fitted_centers(), as_float32(workload.x)
        index = self.fitted(centers)
        return lambda: Answer(centers, index.search(x, 1)[1])


@dataclass(frozen=True)
class SuperKMeans(Contestant):
    """Approximate, and takes no starting centres, so its sum of squares differs a little."""

    quantizer: str

    def accepts(self, workload: Workload) -> bool:
        return not sparse.issparse(workload.x) and workload.x.shape[1] >= 128

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        import superkmeans

        x = as_float32(workload.x)

        def call() -> Answer:
            model = superkmeans.SuperKMeans(
                workload.k,
                x.shape[1],
                quantizer=self.quantizer,
                iters=LLOYD_EPOCHS,
                hierarchical=False,
                sampling_fraction=1.0,
                max_points_per_cluster=len(x) // workload.k + 1,
                early_termination=False,
                n_threads=threads,
                seed=seed,
            )
            centers = model.train(x)
            return Answer(centers, model.assign_training_points(x, centers))

        return call

    def predict(self, workload: Workload, seed: int, threads: int) -> Call:
        import superkmeans

        centers, x = as_float32(workload.fitted_centers()), as_float32(workload.x)
        model = superkmeans.SuperKMeans(workload.k, x.shape[1], n_threads=threads)
        return lambda: Answer(centers, model.assign(x, centers))


class Mlpack(Contestant):
    """Pelleg and Moore's k-d tree, which pays only on few columns."""

    def accepts(self, workload: Workload) -> bool:
        return not sparse.issparse(workload.x) and workload.x.shape[1] <= 4

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        import mlpack

        x, starts = workload.x.astype(np.float64), workload.starts(seed).astype(np.float64)

        def call() -> Answer:
            output = mlpack.kmeans(
                clusters=workload.k,
                input_=x,
                initial_centroids=starts,
                algorithm="pelleg-moore",
                max_iterations=LLOYD_EPOCHS,
                allow_empty_clusters=True,
                labels_only=True,
                copy_all_inputs=True,  # Otherwise it takes over the arrays, and overwrites them.
            )
            return Answer(output["centroid"], output["output"])

        return call


class Lesson(Contestant):
    """The lesson's algorithm: one NumPy call for each row and centre."""

    is_peer = False

    def accepts(self, workload: Workload) -> bool:
        return not sparse.issparse(workload.x) and workload.x.shape[0] * workload.k <= 10_000

    def lloyd(self, workload: Workload, seed: int, threads: int) -> Call:
        x, starts = workload.x, workload.starts(seed)

        def dist(a: np.ndarray, b: np.ndarray) -> float:
            return np.sqrt(np.sum((a - b) ** 2))

        def label(centers: np.ndarray) -> np.ndarray:
            return np.array([np.argmin([dist(row, center) for center in centers]) for row in x])

        def call() -> Answer:
            centers, labels = starts, label(starts)
            for _ in range(LLOYD_EPOCHS):
                means = centers.copy()
                for cluster in np.unique(labels):
                    means[cluster] = x[labels == cluster].mean(axis=0)
                if np.array_equal(means, centers):
                    break
                centers, labels = means, label(means)
            return Answer(centers, labels)

        return call


def as_float32(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x, np.float32)


OURS = Ours("kmeans_c")
OUR_ESTIMATOR = Estimator("kmeans_c.sklearn", "kmeans_c.sklearn", is_peer=False)
SKLEARN = Estimator("scikit-learn", "sklearn.cluster")
ELKAN = Estimator("elkan", "sklearn.cluster", algorithm="elkan")
INTELEX = Estimator("intelex", "sklearnex.cluster", takes_n_jobs=True)
FAISS = Faiss("faiss")
SUPER = SuperKMeans("superkmeans", "f32")
SUPER_SQ8 = SuperKMeans("superkmeans-sq8", "sq8")
MLPACK = Mlpack("mlpack")
LESSON = Lesson("lesson")
