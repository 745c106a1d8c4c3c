"""A model of what is usual, which scores how odd rows are and says why."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbmine.models.attributes import Attribute
from dbmine.models.forms.form import Scope, number
from dbmine.models.forms.outliers import Screen
from dbmine.models.row_model import SCORE, RowModel, layered
from dbmine.prepare.values import scoring_value
from dbmine.quoting import let, literal

IS_OUTLIER, REASON = "_dbmine_is_outlier", "_dbmine_reason"
MOST_REASONS, NO_REASON, UNKNOWN = 3, "no one attribute", "NULL or new"

_USUALS = "_dbmine_usuals"
_SHOWN = {
    "moment": "replace(date_trunc('second', make_timestamp(try_cast({0} AS BIGINT)))::VARCHAR, ' 00:00:00', '')",
    "time": "(TIME '00:00' + to_seconds(round({0} / 1e6)))::VARCHAR",
    "duration": "to_seconds(round(least(greatest({0}, -1e12), 1e12)))::VARCHAR",
    "number": "replace(printf(if(abs({0}) BETWEEN 1e4 AND 1e15, '%.0f', '%.5g'), {0} + 0e0), '1e+100', 'inf')",
}


@dataclass(frozen=True)
class Screening(RowModel):
    def scored(self, prepared: str, with_reasons: bool = False) -> str:
        """Outliers have a REASON, and with `with_reasons` all rows do."""
        scope = Scope()
        layers = [*self._scores(scope), *self._reasons(scope, "true" if with_reasons else IS_OUTLIER)]
        return layered(prepared, scope, layers)

    def outputs(self, with_reasons: bool) -> dict[str, str]:
        return {"outlier_score": SCORE, "is_outlier": IS_OUTLIER, "reason": REASON}

    def _scores(self, scope: Scope) -> Iterator[dict[str, str]]:
        scores = self._by_part([each.score(self.values, scope) for each in self._screens()], scope)
        yield {SCORE: f"({scores})::DOUBLE"}
        yield {IS_OUTLIER: f"{SCORE} > {self._by_part([number(each.cutoff) for each in self._screens()], scope)}"}

    def _reasons(self, scope: Scope, is_wanted: str) -> Iterator[dict[str, str]]:
        usuals = self._by_part([each.usuals(self.values, scope) for each in self._screens()], scope)
        yield {_USUALS: f"CASE WHEN {is_wanted} THEN {usuals} END"}
        deviations = self._by_part(
            [each.norms.deviations(self.values, _USUALS, scope) for each in self._screens()], scope
        )
        yield {REASON: f"CASE WHEN {is_wanted} THEN {let('_off', deviations, self._reason(scope))} END"}

    def _screens(self) -> Iterator[Screen]:
        for part in self.parts:
            assert isinstance(part.form, Screen)
            yield part.form

    def _value(self, attribute: Attribute, scope: Scope) -> str:
        """Infinity is not missing here, but as odd as can be."""
        value = scoring_value(attribute.source, attribute.kind, attribute.categories, attribute.name)
        if attribute.kind not in ("number", "element"):
            return value
        given = f"try_cast({attribute.source} AS DOUBLE)"
        return f"CASE WHEN isinf({given}) THEN sign({given}) * 1e100 ELSE {value} END"

    def _reason(self, scope: Scope) -> str:
        """The attributes that are at least half as far off as the furthest."""
        texts = " ".join(
            f"WHEN {at} THEN {literal(each.name + ' = ')} || {_shown(each, value, scope, UNKNOWN)}"
            f" || ' (usually ' || {_shown(each, f'{_USUALS}[{at}]', scope, 'NULL')} || ')'"
            for at, (each, value) in enumerate(zip(self.attributes, self.values, strict=True), 1)
        )
        order = f"list_grade_up(_off, 'DESC', 'NULLS LAST')[:{MOST_REASONS}]"
        furthest = f"list_filter({order}, lambda _at: _off[_at] > 0 AND _off[_at] >= list_max(_off) / 2)"
        named = f"array_to_string(list_transform({furthest}, lambda _at: CASE _at {texts} END), '; ')"
        return f"coalesce(nullif({named}, ''), '{NO_REASON}')"


def _shown(attribute: Attribute, value: str, scope: Scope, missing: str) -> str:
    if attribute.categories:
        words = scope.words([missing, *map(attribute.category, range(len(attribute.categories)))])
        return f"{words}[coalesce({value}, -1)::INTEGER + 2]"
    return _SHOWN.get("moment" if attribute.kind == "instant" else attribute.kind, _SHOWN["number"]).format(value)
