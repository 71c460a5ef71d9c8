from kmeans_c._engine.search.scan import Scan

class Tiled(Scan):
    band: int
