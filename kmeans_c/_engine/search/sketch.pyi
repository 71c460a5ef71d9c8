from kmeans_c._engine.rows import Centers
from kmeans_c._engine.search.scan import Scan

class Sketch(Scan):
    def leaves_at_most(self, scores: float, centers: Centers) -> bool: ...
