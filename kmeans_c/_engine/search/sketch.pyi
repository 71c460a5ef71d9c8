from kmeans_c._engine.rows import Centers
from kmeans_c._engine.search.scan import Scan

class Sketch(Scan):
    def probe(self, centers: Centers) -> float: ...
