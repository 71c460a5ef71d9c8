"""Cluster Fisher's iris flowers, and compare the clusters with the species. Needs only NumPy."""

import numpy as np

from kmeans_c import KMeans_class
from kmeans_c.datasets import load_iris

iris = load_iris()
model = KMeans_class(K=3, init="k-means++", n_init=10, random_state=0).fit(iris.data)

print(f"{len(iris.data)} flowers in {model.K} clusters; sum of squares {model.inertia_:.4f}\n")
print("cluster", *(f"{name:>12}" for name in iris.feature_names + iris.target_names))
for cluster, center in enumerate(model.centers_):
    species = np.bincount(iris.target[model.labels_ == cluster], minlength=3)
    print(f"{cluster:7}", *(f"{cm:12.2f}" for cm in center), *(f"{n:12}" for n in species))

flower = [5.0, 3.4, 1.5, 0.2]
print(f"\nA new flower of {flower} cm belongs to cluster {model.predict([flower])[0]}.")
