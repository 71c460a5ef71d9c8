"""Redraw a photo in a few colours, by clustering its pixels. Needs Pillow."""

import argparse

import numpy as np
from PIL import Image, ImageOps

from kmeans_c import KMeans_class

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo")
parser.add_argument("output", help="a new .png file")
parser.add_argument("--colors", type=int, default=16, choices=range(1, 257), metavar="1..256")
options = parser.parse_args()

with Image.open(options.photo) as file:
    photo = np.asarray(ImageOps.exif_transpose(file).convert("RGB"))
pixels = photo.reshape(-1, 3)  # bytes are clustered as they are, with no copy
model = KMeans_class(options.colors, init="k-means++", random_state=0).fit(pixels)

picture = Image.fromarray(model.labels_.astype(np.uint8).reshape(photo.shape[:2]))
picture.putpalette(model.centers_.round().astype(np.uint8).tobytes())
with open(options.output, "xb") as file:
    picture.save(file, "PNG")

error = np.sqrt(model.inertia_ / pixels.size)
print(f"{len(pixels):,} pixels in {model.K} colours; a channel is typically off by {error:.1f}")
