"""A clustering, as a model that puts new rows in its clusters."""

from dataclasses import dataclass

from dbmine.models.forms.form import Scope
from dbmine.models.row_model import SCORE, RowModel, layered
from dbmine.models.shapes import CLUSTER_EXTRAS


@dataclass(frozen=True)
class Clustering(RowModel):
    method: str

    def scored(self, prepared: str, with_reasons: bool = False) -> str:
        scope = Scope()
        scores = self._by_part([part.form.score(self.values, scope) for part in self.parts], scope)
        return layered(prepared, scope, [{SCORE: scores}])

    def outputs(self, with_reasons: bool) -> dict[str, str]:
        kinds = {"cluster": "INTEGER", **CLUSTER_EXTRAS.get(self.method, {})}
        return {column: f"{SCORE}[{at}]::{kind}" for at, (column, kind) in enumerate(kinds.items(), 1)}
