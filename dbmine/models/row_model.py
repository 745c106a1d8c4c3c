"""What all models that score rows one by one share: their attributes, a part for each group, and a query's frame.

A scoring query is subqueries that each add columns. APPLY, EVALUATE, cross-validation and the macro all run it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dbmine.models.attributes import Attribute
from dbmine.models.branches import by_part
from dbmine.models.forms.form import Form, Scope
from dbmine.models.forms.terms import term_codes
from dbmine.prepare.values import NEW, OWN_PREFIX, TERMS, scoring_value
from dbmine.quoting import listed, literal, name

PART, SCORE = "_dbmine_part", "_dbmine_score"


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
    classes: tuple[int, ...] = ()  # those of the whole model that the group has, which are the form's
    keys: tuple[str | None, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RowModel:
    attributes: tuple[Attribute, ...] = ()
    parts: tuple[Part, ...] = ()
    keys: tuple[Key, ...] = ()

    def scored(self, prepared: str, with_reasons: bool = False) -> str:
        """A query for prepared rows, with SCORE and what else `outputs` reads."""
        raise NotImplementedError

    def outputs(self, with_reasons: bool) -> dict[str, str]:
        """SQL over scored rows for each column that users get."""
        raise NotImplementedError

    @property
    def values(self) -> list[str]:
        return [f"_dbmine_value_{index}" for index in range(len(self.attributes))]

    @property
    def needs_kernel(self) -> bool:
        return any(part.form.needs_kernel for part in self.parts)

    def prepared(self, source: str, is_clean: bool = False) -> str:
        """A query for the rows of a table, with `values` and PART. Clean ones have finite DOUBLEs, and bind faster."""
        pairs, scope = zip(self.values, self.attributes, strict=True), Scope(lead="_dbmine_vocabulary_")
        added = {value: each.source if is_clean else self._value(each, scope) for value, each in pairs}
        cases = " ".join(f"WHEN {self._is_in(part)} THEN {index}" for index, part in enumerate(self.parts))
        return layered(f"FROM {source}", scope, [added | {PART: f"CASE {cases} END" if self.keys else "0"}])

    def applied(self, scored: str, with_reasons: bool = False, prefix: str = "") -> str:
        outputs = listed(f"{value} AS {name(prefix + column)}" for column, value in self.outputs(with_reasons).items())
        return f"SELECT COLUMNS(lambda _name: NOT starts_with(_name, '{OWN_PREFIX}')), {outputs}\nFROM ({scored})"

    def _value(self, attribute: Attribute, scope: Scope) -> str:
        if attribute.kind == TERMS:
            return term_codes(attribute.source, attribute.categories, scope)
        return scoring_value(attribute.source, attribute.kind, attribute.categories, attribute.name)

    def _is_in(self, part: Part) -> str:
        return " AND ".join(
            f"{key.source} IS NULL"
            if value is None
            else f"try_cast({key.source} AS {key.type}) = {literal(value)}::{key.type}"
            for key, value in zip(self.keys, part.keys, strict=True)
        )

    def _by_part(self, values: Sequence[str], scope: Scope) -> str:
        return values[0] if len(values) == 1 and not self.keys else by_part(PART, values, scope)


def layered(prepared: str, scope: Scope, layers: Sequence[Mapping[str, str]]) -> str:
    """The rows with the scope's arrays, and with the columns of each layer, which may read those before it."""
    query, expressions = prepared, " ".join(each for columns in layers for each in columns.values())
    read = set(re.findall(rf"{scope.lead}\d+", expressions))
    if arrays := [array for array in scope.texts if array in read]:
        texts = listed(f"{literal(scope.texts[array])} AS {array}" for array in arrays)
        casts = listed(f"{array}::{scope.types[array]} AS {array}" for array in arrays)
        query = f"FROM ({query})\nCROSS JOIN (SELECT {casts} FROM (SELECT {texts}))"
    for columns in layers:
        query = _with(columns, query)
    return query


def _with(columns: Mapping[str, str], query: str) -> str:
    return f"SELECT *, {listed(f'{value} AS {column}' for column, value in columns.items())}\nFROM ({query}) {NEW}"
