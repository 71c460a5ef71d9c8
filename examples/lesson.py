"""The k-means lesson from start to finish, with its class replaced by ours.

python examples/lesson.py [PICTURE.png]
"""

import sys

import numpy as np

from kmeans_c import KMeans_class, KMeans_fun, choose_k, pairwise_distances
from kmeans_c.datasets import load_iris

iris = load_iris()

print("1. The function, from random rows, with the centres after each epoch")
np.random.seed(1)
KMeans_fun(iris.data, K=3, verbose=True)

print("\n2. The class")
model = KMeans_class(K=3, epochs=50).fit(iris.data)
print(f"sizes {model.cluster_sizes_}, sum of squares {model.inertia_:.4f}")

print("\n3. Another distance")


class Manhattan(KMeans_class):
    def dist(self, a, b):
        return np.abs(a - b).sum()


print("sizes", Manhattan(K=3, init=model.centers_).fit(iris.data).cluster_sizes_)

print("\n4. Ten points: their distances, and their clusters from given centres")
points = [(3, 4), (3, 6), (7, 3), (4, 7), (3, 8), (8, 5), (4, 5), (4, 1), (7, 4), (5, 5)]
print(pairwise_distances(points).round(1))
centers, labels = KMeans_fun(points, K=2, init=[(4, 5), (5, 5)])
print("labels", labels, "centres", centers.round(3).tolist())

print("\n5. The result depends on the start, unless it is refined")
for refine in (False, True):
    fits = (KMeans_class(3, random_state=seed, refine=refine).fit(iris.data) for seed in range(20))
    print(f"refine={refine}: sums of squares", sorted({round(fit.inertia_, 3) for fit in fits}))

print("\n6. Which K? Two of the three species touch, so the data alone shows two groups")
print(choose_k(iris.data, range(1, 7), random_state=0))

if len(sys.argv) > 1:
    from kmeans_c.plots import plot_clusters

    figure = plot_clusters(iris.data, model.labels_, model.centers_, names=iris.feature_names)
    figure.savefig(sys.argv[1])
