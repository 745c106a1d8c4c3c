"""A classifier or a regression, and the one query that scores rows with it.

APPLY, EVALUATE, cross-validation and the stored macro all run that query.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.metrics import all_shares, chosen
from dbmine.models.attributes import Attribute
from dbmine.models.forms.form import Form, Scope, let, number
from dbmine.models.forms.intervals import Bayes, RuleList
from dbmine.models.forms.trees import Ensemble, Tree
from dbmine.models.forms.vectors import Layers, Neighbours, SupportVectors
from dbmine.prepare.values import scoring_value
from dbmine.quoting import listed, literal, name

FORMS: Mapping[str, type[Form]] = {
    "tree": Tree,
    "ensemble": Ensemble,
    "bayes": Bayes,
    "rule_list": RuleList,
    "layers": Layers,
    "support_vectors": SupportVectors,
    "neighbours": Neighbours,
}
PART, SCORE, CHOICE, SHIFTS = "_dbmine_part", "_dbmine_score", "_dbmine_choice", "_dbmine_shifts"

_OWN_REASONS = "_dbmine_reasons"
_REASONS = 3


@dataclass(frozen=True)
class Key:
    """A column of FOR EACH."""

    name: str
    source: str
    type: str


@dataclass(frozen=True)
class Part:
    """The model of one FOR EACH group."""

    form: Form
    classes: tuple[int, ...]  # those of the whole model that the group has, which are the form's
    keys: tuple[str | None, ...] = ()


@dataclass(frozen=True)
class Predictor:
    attributes: tuple[Attribute, ...]
    target: Attribute  # its kind is its type, and its categories are the classes. Of two, the second is the positive
    prior: Array
    cutoff: float
    cost: float | None
    parts: tuple[Part, ...] = ()
    keys: tuple[Key, ...] = ()

    @property
    def classes(self) -> int:
        return len(self.target.categories)

    @property
    def values(self) -> list[str]:
        return [f"_dbmine_value_{index}" for index in range(len(self.attributes))]

    @property
    def needs_kernel(self) -> bool:
        return any(isinstance(part.form, Neighbours) for part in self.parts)

    def prepared(self, source: str) -> str:
        """A query for the rows of a table, with `values` and PART."""
        added = [
            f"{scoring_value(_qualified(each.source), each.kind, each.categories, each.name)} AS {value}"
            for value, each in zip(self.values, self.attributes, strict=True)
        ]
        cases = " ".join(f"WHEN {self._is_in(part)} THEN {index}" for index, part in enumerate(self.parts))
        added.append(f"CASE {cases} END AS {PART}" if self.keys else f"0 AS {PART}")
        return f"SELECT *, {listed(added)}\nFROM {source} _dbmine_new"

    def scored(self, prepared: str, with_reasons: bool = False, with_shifts: bool = False) -> str:
        """A query for prepared rows, with SCORE: a number, the positive class's probability, or a list of each one's.

        CHOICE is the predicted class, from 0. SHIFTS has how far each attribute moves the score from where its typical
        value would put it.
        """
        scope, values = Scope(), self.values
        added = {SCORE: self._by_part([self._score(part, values, scope) for part in self.parts])}
        if with_reasons:
            own = [part.form.reasons(values, scope, self.attributes) for part in self.parts]
            added[_OWN_REASONS] = self._by_part([each or "NULL::VARCHAR[]" for each in own])
            with_shifts = not all(own)
        later = {CHOICE: self._choice()} | ({SHIFTS: self._shifts(scope)} if with_shifts else {})
        if with_reasons and with_shifts:
            later[_OWN_REASONS + "_all"] = f"coalesce({_OWN_REASONS}, {self._largest_shifts()})"
        elif with_reasons:
            later[_OWN_REASONS + "_all"] = _OWN_REASONS
        query = prepared
        if scope.texts:
            texts = listed(f"{text} AS {array}" for array, text in scope.texts.items())
            casts = listed(f"{array}::{kind} AS {array}" for array, kind in scope.types.items())
            query = f"FROM ({query})\nCROSS JOIN (SELECT {casts} FROM (SELECT {texts}))"
        for columns in (added, *({column: value} for column, value in later.items())):
            query = _with(columns, query)
        return query

    def outputs(self, with_reasons: bool) -> dict[str, str]:
        """SQL over scored rows for each column that users get."""
        classes = f"[{listed(map(literal, self.target.categories))}]::{self.target.kind}[]"
        columns = {"prediction": SCORE}
        if self.classes:
            chosen = SCORE if self.classes <= 2 else f"{SCORE}[{CHOICE} + 1]"
            columns = {"prediction": f"({classes})[{CHOICE} + 1]", "probability": chosen}
        if self.classes > 2:
            columns["probabilities"] = f"CASE WHEN {SCORE} IS NOT NULL THEN map({classes}, {SCORE}) END"
        return columns | ({"reasons": _OWN_REASONS + "_all"} if with_reasons else {})

    def applied(self, scored: str, with_reasons: bool = False, prefix: str = "") -> str:
        outputs = listed(f"{value} AS {name(prefix + column)}" for column, value in self.outputs(with_reasons).items())
        return f"SELECT COLUMNS(lambda _name: NOT starts_with(_name, '_dbmine_')), {outputs}\nFROM ({scored})"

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

    def _is_in(self, part: Part) -> str:
        return " AND ".join(
            f"{_qualified(key.source)} IS NOT DISTINCT FROM {literal(value)}::{key.type}"
            for key, value in zip(self.keys, part.keys, strict=True)
        )

    def _by_part(self, values: Sequence[str]) -> str:
        if not self.keys:
            return values[0]
        return f"CASE {' '.join(f'WHEN {PART} = {index} THEN {value}' for index, value in enumerate(values))} END"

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

    def _shifts(self, scope: Scope) -> str:
        scope.variant = "_variant"
        values = [
            f"(CASE WHEN _variant = {index} THEN {int(each.typical) if each.categories else number(each.typical)} "
            f"ELSE {value} END)"
            for index, (value, each) in enumerate(zip(self.values, self.attributes, strict=True), 1)
        ]
        other = self._by_part([self._score(part, values, scope) for part in self.parts])
        of_choice = f"[{CHOICE} + 1]" * (self.classes > 2)
        shift = f"{SCORE}{of_choice} - ({other}){of_choice}"
        return f"list_transform(range(1, {len(values) + 1}), lambda _variant: {shift})"

    def _largest_shifts(self) -> str:
        texts = listed(
            f"{literal(each.name + ' = ')} || coalesce({_qualified(each.source, '')}::VARCHAR, 'NULL')"
            for each in self.attributes
        )
        order = f"list_grade_up(list_transform({SHIFTS}, lambda _shift: -abs(_shift)), 'ASC', 'NULLS LAST')"
        largest = f"list_filter({order}[:{_REASONS}], lambda _at: abs({SHIFTS}[_at]) > 1e-12)"
        shift = f"printf(CASE WHEN abs({SHIFTS}[_at]) < 1000 THEN '%+.3g' ELSE '%+.0f' END, {SHIFTS}[_at])"
        return let(
            "_texts", f"[{texts}]", f"list_transform({largest}, lambda _at: _texts[_at] || ' (' || {shift} || ')')"
        )


def _with(columns: Mapping[str, str], query: str) -> str:
    return f"SELECT *, {listed(f'{value} AS {column}' for column, value in columns.items())}\nFROM ({query})"


def _qualified(source: str, table: str = "_dbmine_new.") -> str:
    """A plain column is read from the table, as a missing one named user would otherwise be DuckDB's function."""
    return f"{table}{source}" if source.startswith('"') else source
