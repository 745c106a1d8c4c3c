"""Each transform's SQL, over a new row and what `learners.transforms` has fitted for each attribute."""

from collections.abc import Sequence
from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.prepare.transforms import ADDED, DROPPED, SHARED, Output, fitted
from dbmine.prepare.values import TRIMMED, kind_of, new_column, scoring_value, typed_column
from dbmine.quoting import let, listed, literal, total
from dbmine.tasks.sources import source_of, sources_of
from dbmine.tasks.task import Request

_FROM_POSITION = {
    "moment": "make_timestamp({}::BIGINT)",
    "instant": "to_timestamp({} / 1e6)",
    "time": "TIME '00:00' + to_microseconds({}::BIGINT)",
    "duration": "to_seconds({})",
}
_TERMS = "_dbmine_terms"


def unless_blank(value: str) -> str:
    return rf"CASE WHEN regexp_matches({value}::VARCHAR, '[^\s\pZ]') THEN {value}::VARCHAR END"


def _position(column: Column) -> str:
    return scoring_value(new_column(column.name), str(kind_of(column)), (), column.name)


def _standard(column: Column, at: int) -> str:
    return f"({_position(column)} - {fitted('numbers', at)}[1]) / {fitted('numbers', at)}[2]"


def may_be_ids(request: Request, columns: Sequence[Column]) -> list[Column]:
    """Only their values can tell whether they are running numbers."""
    named = {column.sql for column, source in sources_of(request).items() if source.is_named}
    return [each for each in columns if each.sql not in named and kind_of(each) == "number"]


def _dropped(request: Request, columns: Sequence[Column]) -> list[Output]:
    """What may be an id stays, as the result's columns cannot depend on whether it is one."""
    staying = set(may_be_ids(request, columns))
    return [Output(each.name, new_column(each.name), DROPPED) for each in columns if each not in staying]


def scaled(_request: Request, columns: Sequence[Column]) -> list[Output]:
    """A column that was left out has no centre and no scale."""
    outputs = []
    for at, column in enumerate(columns, 1):
        numbers = fitted("numbers", at)
        value = f"({_position(column)} - coalesce({numbers}[1], 0)) / coalesce({numbers}[2], 1)"
        outputs.append(Output(column.name, value))
    return outputs


def as_written(value: str, column: Column) -> str:
    """A FLOAT 0.7 widens to 0.699999988, which would show in labels and fall below the edge 0.7."""
    return f"{value}::VARCHAR" if column.type == "FLOAT" else value


def binned(request: Request, columns: Sequence[Column]) -> list[Output]:
    """What lies beyond the fitted range goes in the first or the last bin."""
    smoothing, outputs = request.settings["smoothing"], []
    for at, column in enumerate(columns, 1):
        x, rows, labels = f"{_TERMS}_{at}", fitted("matrix", at), fitted("texts", at)
        place = f"1 + len(list_filter({fitted('numbers', at)}, lambda _edge: _edge <= {x}))"
        nearer = f"CASE WHEN {x} - {rows}[2][_bin] <= {rows}[3][_bin] - {x} THEN 2 ELSE 3 END"
        smoothed = {"mean": f"{rows}[1][{place}]", "boundary": let("_bin", place, f"{rows}[{nearer}][_bin]")}
        value = f"CASE WHEN {x} IS NOT NULL THEN {smoothed.get(smoothing, f'{labels}[{place}]')} END"
        as_it_is = x if smoothing else f"CASE WHEN len({labels}) = 0 THEN {new_column(column.name)}::VARCHAR END"
        position = scoring_value(as_written(new_column(column.name), column), str(kind_of(column)), (), column.name)
        outputs += [Output(x, position, SHARED), Output(column.name, f"coalesce({value}, {as_it_is})")]
    return outputs


def components(request: Request, columns: Sequence[Column]) -> list[Output]:
    prefix = request.settings["prefix"] or ""
    standards = [Output(f"{_TERMS}_{at}", _standard(each, at), SHARED) for at, each in enumerate(columns, 1)]

    def component(number: int) -> str:
        terms = (f"{each.name} * {fitted('numbers', at)}[{2 + number}]" for at, each in enumerate(standards, 1))
        return total([f"coalesce({term}, 0)" for term in terms])

    added = [
        Output(f"{prefix}component_{number}", component(number), ADDED)
        for number in range(1, request.settings["k"] + 1)
    ]
    return [*_dropped(request, columns), *standards, *added]


def wavelets(request: Request, columns: Sequence[Column]) -> list[Output]:
    """Haar's orthonormal coefficients of a row's numbers, padded with zeros to a power of two: the coarsest first."""
    judged, vectors = {each: at for at, each in enumerate(may_be_ids(request, columns), 1)}, []
    for each in columns:
        own = f"{new_column(each.name)}::DOUBLE[]" if kind_of(each) == "vector" else f"[{_position(each)}]"
        vectors.append(
            f"CASE WHEN len({fitted('numbers', judged[each])}) > 0 THEN {own} END" if each in judged else own
        )
    signal = f"list_concat({listed(vectors)}, [])"
    width = "(_size // (1 << floor(log2(greatest(_at, 1)))::BIGINT))"
    begin = "(greatest(_at, 1) * _width - _size)"
    signed = f"coalesce(_signal[{begin} + _step], 0) * CASE WHEN _at = 0 OR 2 * _step <= _width THEN 1 ELSE -1 END"
    one = let("_width", width, f"list_sum(list_transform(range(1, _width + 1), lambda _step: {signed})) / sqrt(_width)")
    found = let("_size", "1 << ceil(log2(len(_signal)))::BIGINT", f"list_transform(range(_size), lambda _at: {one})")
    if k := request.settings["k"]:
        largest = f"list_grade_up(list_transform(_all, lambda _own: -abs(_own)), 'ASC')[:{k}]"
        kept = "list_transform(_all, lambda _own, _place: CASE WHEN list_contains(_kept, _place) THEN _own ELSE 0 END)"
        found = let("_all", found, let("_kept", largest, kept))
    value = let(
        "_signal", signal, f"CASE WHEN list_count(_signal) = len(_signal) AND len(_signal) > 0 THEN {found} END"
    )
    added = Output((request.settings["prefix"] or "") + "coefficients", value, ADDED)
    return [*_dropped(request, columns), added]


def imputed(request: Request, columns: Sequence[Column]) -> list[Output]:
    """A column keeps its type, but for floats, and numbers under mean and model, which become DOUBLE."""
    method, place = request.algorithm, _class_place(request, fitted("texts", len(columns) + 1))
    outputs = []
    if method == "model":
        terms = listed(_terms(each, at) for at, each in enumerate(columns, 1))
        outputs.append(Output(_TERMS, f"list_concat([1e0], {terms})", SHARED))
    for at, column in enumerate(columns, 1):
        texts = fitted("texts", at)
        fill = _predicted(column, at) if method == "model" else f"coalesce({texts}[{place}], {texts}[1])"
        outputs.append(Output(column.name, _filled(column, fill, method in ("mean", "model"))))
    return outputs


def _class_place(request: Request, labels: str) -> str:
    """Of a row's class among the fills, where 1 is for all rows. A number is matched by value, as 1.0 is with 1."""
    if not (target := request.single(Clause.ACCORDING_TO)):
        return "1"
    if not (own := source_of(request, Clause.ACCORDING_TO, target).sql):
        raise request.refuse("ACCORDING TO takes a column here. Compute it in a subquery of FROM.", Clause.ACCORDING_TO)
    spellings = [TRIMMED.format(f"{own}::VARCHAR")]
    if types.is_number(target.type):
        spellings.append(f"try_cast({own} AS {target.type})::VARCHAR")
        spellings[1] = (
            f"CASE WHEN try_cast({spellings[1]} AS DOUBLE) = try_cast({own} AS DOUBLE) THEN {spellings[1]} END"
        )
    places = (f"CASE WHEN {each} IS NOT NULL THEN list_position({labels}, {each}) END" for each in spellings)
    return f"1 + coalesce({listed(places)}, 0)"


def _predicted(column: Column, at: int) -> str:
    weights, numbers = fitted("matrix", at), fitted("numbers", at)
    if _is_ordered(column):
        position = f"(list_dot_product({weights}[1], {_TERMS}) * {numbers}[2] + {numbers}[1])"
        return _FROM_POSITION.get(str(kind_of(column)), "{}").format(position)
    scores = f"list_transform({weights}, lambda _row: list_dot_product(_row, {_TERMS}))"
    return let("_scores", scores, f"{fitted('texts', at)}[list_position(_scores, list_max(_scores))]")


def _filled(column: Column, fill: str, is_averaged: bool) -> str:
    """New rows may have the column in another type than it was fitted in, and a known value is never rounded."""
    value, kind = new_column(column.name), kind_of(column)
    if column.type == "VARCHAR":
        return f"coalesce({unless_blank(value)}, {fill}, {value}::VARCHAR)"
    if kind == "number" and (is_averaged or types.is_float(column.type)):
        number = typed_column(replace(column, type="DOUBLE"))
        return f"coalesce(nullif({number}, 'nan'::DOUBLE), {fill}::DOUBLE)"
    is_gap = f"CASE WHEN typeof({value}) IN ('FLOAT', 'DOUBLE') THEN isnan(try_cast({value}::VARCHAR AS DOUBLE)) END"
    known = f"CASE WHEN {is_gap} THEN NULL ELSE {_as_fitted(column)} END" if kind == "number" else _as_fitted(column)
    return f"coalesce({known}, ({fill})::{column.type})"


def _as_fitted(column: Column) -> str:
    """A new row's value in the column's type. Blank text is NULL, and what would lose something is an error."""
    value, text = new_column(column.name), f"{new_column(column.name)}::VARCHAR"
    if kind_of(column) == "flag":
        return typed_column(column)
    cast = f"try_cast({text} AS {column.type})"
    wider = {"number": "DOUBLE", "moment": "TIMESTAMP"}.get(str(kind_of(column)))
    fits = f"{cast}::{wider} = try_cast({text} AS {wider})" if wider else f"{cast} IS NOT NULL"
    fault = literal(f"The model needs {column.name} to be a {column.type}, and it has the value ")
    return (
        f"CASE WHEN typeof({value}) = {literal(column.type)} THEN try_cast({value} AS {column.type}) "
        f"WHEN {fits} THEN {cast} WHEN {unless_blank(value)} IS NOT NULL THEN error({fault} || {text}) END"
    )


def _is_ordered(column: Column) -> bool:
    return kind_of(column) in ("number", *_FROM_POSITION)


def _terms(column: Column, at: int) -> str:
    """Nothing for a column that was left out."""
    if _is_ordered(column):
        return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [coalesce({_standard(column, at)}, 0)] END"
    own = f"{new_column(column.name)}::VARCHAR"
    indicators = f"list_transform({fitted('texts', at)}, lambda _text: ({own} IS NOT DISTINCT FROM _text)::DOUBLE)"
    return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [0e0] ELSE {indicators} END"
