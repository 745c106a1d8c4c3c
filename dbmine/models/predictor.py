"""A classifier or a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.metrics import all_shares, chosen
from dbmine.models.attributes import Attribute
from dbmine.models.forms.form import Scope, number
from dbmine.models.row_model import PART, SCORE, Part, RowModel, layered
from dbmine.quoting import let, listed, literal

CHOICE, SHIFTS = "_dbmine_choice", "_dbmine_shifts"

_OWN_REASONS, _REASONS = "_dbmine_own_reasons", "_dbmine_reasons"
_MOST_REASONS = 3
_MOST_CONTRASTS = 10  # categories, each of which costs a scoring


def cutoff_for(cutoff: float | None, cost: float | None) -> float:
    """The one that is given, or else the one at which the expected cost is least."""
    return cutoff or 1 / (1 + (cost or 1))


@dataclass(frozen=True)
class Predictor(RowModel):
    target: Attribute  # its kind is its type, and its categories are the classes. Of two, the second is the positive
    prior: Array
    cutoff: float
    cost: float | None

    @property
    def classes(self) -> int:
        return len(self.target.categories)

    def scored(self, prepared: str, with_reasons: bool = False, with_shifts: bool = False) -> str:
        """SCORE is a number, the positive class's probability, or a list of each one's. CHOICE is the class, from 0.

        SHIFTS has how far each attribute moves the score from where its typical value would put it.
        """
        scope, values = Scope(), self.values
        first = {SCORE: self._by_part([self._score(part, values, scope) for part in self.parts], scope)}
        if with_reasons:
            own = [part.form.reasons(values, scope, self.attributes) for part in self.parts]
            first[_OWN_REASONS] = self._by_part([each or "NULL::VARCHAR[]" for each in own], scope)
            with_shifts = not all(own)
        layers = [first, {CHOICE: self._choice()}]
        if with_shifts:
            layers.append({SHIFTS: self._shifts(scope, with_reasons and self.classes > 0)})
        if with_reasons:
            layers.append({_REASONS: f"coalesce({_OWN_REASONS}, {self._largest_shifts() if with_shifts else 'NULL'})"})
        return layered(prepared, scope, layers)

    def outputs(self, with_reasons: bool) -> dict[str, str]:
        classes = f"[{listed(map(literal, self.target.categories))}]::{self.target.kind}[]"
        columns = {"prediction": SCORE}
        if self.classes:
            chosen = SCORE if self.classes <= 2 else f"{SCORE}[{CHOICE} + 1]"
            columns = {"prediction": f"({classes})[{CHOICE} + 1]", "probability": chosen}
        if self.classes > 2:
            columns["probabilities"] = f"CASE WHEN {SCORE} IS NOT NULL THEN map({classes}, {SCORE}) END"
        return columns | ({"reasons": _REASONS} if with_reasons else {})

    def named(self, table: Mapping[str, Any], part: Part) -> dict[str, Any]:
        """A part's readable table, with the model's numbers for its classes and with predictions for its scores."""
        named, classes = dict(table), np.array(part.classes)
        if "class" in table and self.classes:
            named["class"] = classes[np.asarray(table["class"])]
        if "scores" in table:
            scores = table["scores"]
            shares = all_shares(scores, len(classes))
            choices = chosen(scores, len(classes), self.cutoff) if self.classes == 2 else shares.argmax(axis=1)
            named["prediction"] = classes[choices] if self.classes else scores[:, 0]
            named["confidence"] = shares[np.arange(len(shares)), choices]
        return named

    def _score(self, part: Part, values: Sequence[str], scope: Scope) -> str:
        """In terms of all classes, of which a group may lack some."""
        own = part.form.score(values, scope)
        if len(part.classes) == self.classes:
            return own
        if self.classes == 2:
            return number(part.classes[0])
        shares = {1: "[1e0]", 2: "[1 - _own, _own]"}.get(len(part.classes), "_own")
        places = [part.classes.index(each) + 2 if each in part.classes else 1 for each in range(self.classes)]
        return let("_own", own, f"list_select([0e0] || {shares}, {places})")

    def _choice(self) -> str:
        if self.classes == 2:
            return f"({SCORE} >= {number(self.cutoff)})::INTEGER"
        return f"list_position({SCORE}, list_max({SCORE})) - 1" if self.classes > 2 else f"0 * {PART}"

    def _shifts(self, scope: Scope, with_contrasts: bool) -> str:
        """With contrasts, a row that has the commonest category is held against the others, where that speaks for it.

        Otherwise what most rows have, such as a monthly contract, could never be a reason.
        """
        scope.variant = "_variant"
        values, stand_ins, are_contrasts = [], [], []
        for index, (value, each) in enumerate(zip(self.values, self.attributes, strict=True), 1):
            others = [code for code in range(len(each.categories)) if code != each.typical]
            may_contrast = with_contrasts and 0 < len(others) < _MOST_CONTRASTS
            is_contrast = f"{value} = {int(each.typical)}" if may_contrast else ""
            typical, stand_in = f"[{number(each.typical)}]", "_in::INTEGER" if each.categories else "_in"
            values.append(f"(CASE WHEN _variant = {index} THEN {stand_in} ELSE {value} END)")
            stand_ins.append(f"if({is_contrast}, {others}, {typical})" if is_contrast else typical)
            are_contrasts.append(is_contrast or "false")
        other = self._by_part([self._score(part, values, scope) for part in self.parts], scope)
        of_choice = f"[{CHOICE} + 1]" * (self.classes > 2)
        shift = f"{SCORE}{of_choice} - list_avg(list_transform(_stand_ins, lambda _in: ({other}){of_choice}))"
        shifts = f"list_transform([{listed(stand_ins)}]::DOUBLE[][], lambda _stand_ins, _variant: {shift})"
        if not with_contrasts:
            return shifts
        pairs = f"list_zip({shifts}, [{listed(are_contrasts)}])"
        return f"list_transform({pairs}, lambda _pair: if(_pair[2] AND _pair[1] < 0, 0, _pair[1]))"

    def _largest_shifts(self) -> str:
        texts = listed(
            f"{literal(each.name + ' = ')} || coalesce({each.source}::VARCHAR, 'NULL')" for each in self.attributes
        )
        order = f"list_grade_up(list_transform({SHIFTS}, lambda _shift: -abs(_shift)), 'ASC', 'NULLS LAST')"
        largest = f"list_filter({order}[:{_MOST_REASONS}], lambda _at: abs({SHIFTS}[_at]) > 1e-12)"
        shift = f"printf(CASE WHEN abs({SHIFTS}[_at]) < 1000 THEN '%+.3g' ELSE '%+.0f' END, {SHIFTS}[_at])"
        return let(
            "_texts", f"[{texts}]", f"list_transform({largest}, lambda _at: _texts[_at] || ' (' || {shift} || ')')"
        )
