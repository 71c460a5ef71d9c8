"""Find the topics in a text file of one document a line. Needs scikit-learn, for TF-IDF.

Embeddings work the same way: pass their array in place of the sparse matrix.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from kmeans_c import KMeans_class

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("notes.txt"))
parser.add_argument("--topics", type=int, default=3)
options = parser.parse_args()

documents = [line for line in options.file.read_text("utf-8").splitlines() if line.strip()]
vectorizer = TfidfVectorizer(stop_words="english", min_df=2)
x = vectorizer.fit_transform(documents)
words = vectorizer.get_feature_names_out()

model = KMeans_class(options.topics, metric="cosine", init="k-means++", refine=True, random_state=0)
summary = model.fit(x).summarize(x)
for topic in np.argsort(-summary.sizes, kind="stable"):
    if summary.nearest_rows[topic] >= 0:
        heaviest = np.argsort(-model.centers_[topic], kind="stable")[:4]
        print(f"{summary.sizes[topic]} documents: {', '.join(words[heaviest])}")
        print(f"    {documents[summary.nearest_rows[topic]]}")
