from kmeans_c._engine.search.base import Search

class CodedSearch(Search):
    @property
    def fine(self) -> bool: ...
