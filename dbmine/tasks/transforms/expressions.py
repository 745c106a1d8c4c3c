"""Each transform's SQL, over a new row and what `learners.transforms` has fitted for each attribute."""

from collections.abc import Sequence

from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.prepare.transforms import ADDED, DROPPED, Output, fitted
from dbmine.prepare.values import kind_of, new_column, scoring_value, typed_column
from dbmine.quoting import let, listed, total
from dbmine.tasks.sources import source_of
from dbmine.tasks.task import Request

_FROM_POSITION = {
    "moment": "make_timestamp({}::BIGINT)",
    "instant": "to_timestamp({} / 1e6)",
    "time": "TIME '00:00' + to_microseconds({}::BIGINT)",
    "duration": "to_seconds({})",
}


def _position(column: Column) -> str:
    return scoring_value(new_column(column.name), str(kind_of(column)), (), column.name)


def _standard(column: Column, at: int) -> str:
    return f"({_position(column)} - {fitted('numbers', at)}[1]) / {fitted('numbers', at)}[2]"


def scaled(_request: Request, columns: Sequence[Column]) -> list[Output]:
    return [
        Output(each.name, f"coalesce({_standard(each, at)}, {_position(each)})") for at, each in enumerate(columns, 1)
    ]


def binned(request: Request, columns: Sequence[Column]) -> list[Output]:
    """What lies beyond the fitted range goes in the first or the last bin."""
    smoothing, outputs = request.settings["smoothing"], []
    for at, column in enumerate(columns, 1):
        place, rows = f"1 + len(list_filter({fitted('numbers', at)}, lambda _edge: _edge <= _x))", fitted("matrix", at)
        nearer = f"CASE WHEN _x - {rows}[2][_bin] <= {rows}[3][_bin] - _x THEN {rows}[2][_bin] ELSE {rows}[3][_bin] END"
        own = {"mean": f"{rows}[1][_bin]", "boundary": nearer}.get(smoothing, f"{fitted('texts', at)}[_bin]")
        value = let("_x", _position(column), f"CASE WHEN _x IS NOT NULL THEN {let('_bin', place, own)} END")
        as_it_is = (
            _position(column)
            if smoothing
            else f"CASE WHEN len({fitted('texts', at)}) = 0 THEN {new_column(column.name)}::VARCHAR END"
        )
        outputs.append(Output(column.name, f"coalesce({value}, {as_it_is})"))
    return outputs


def components(request: Request, columns: Sequence[Column]) -> list[Output]:
    prefix = request.settings["prefix"] or ""

    def component(number: int) -> str:
        return total(
            [
                f"coalesce({_standard(each, at)} * {fitted('numbers', at)}[{2 + number}], 0)"
                for at, each in enumerate(columns, 1)
            ]
        )

    added = [
        Output(f"{prefix}component_{number}", component(number), ADDED)
        for number in range(1, request.settings["k"] + 1)
    ]
    return [*(Output(each.name, new_column(each.name), DROPPED) for each in columns), *added]


def wavelets(request: Request, columns: Sequence[Column]) -> list[Output]:
    """Haar's orthonormal coefficients of a row's numbers, padded with zeros to a power of two: the coarsest first."""
    vectors = [
        f"{new_column(each.name)}::DOUBLE[]" if kind_of(each) == "vector" else f"[{_position(each)}]"
        for each in columns
    ]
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
    return [*(Output(each.name, new_column(each.name), DROPPED) for each in columns), added]


def imputed(request: Request, columns: Sequence[Column]) -> list[Output]:
    """A column keeps its type, but for numbers under mean and model, which become DOUBLE."""
    method, target, place = request.algorithm, request.single(Clause.ACCORDING_TO), "1"
    if target:
        own = source_of(request, Clause.ACCORDING_TO, target).sql
        if not own:
            raise request.refuse(
                "ACCORDING TO takes a column here. Compute it in a subquery of FROM.", Clause.ACCORDING_TO
            )
        place = f"1 + coalesce(list_position({fitted('texts', len(columns) + 1)}, trim({own}::VARCHAR)), 0)"
    terms = f"list_concat([1e0], {listed(_terms(each, at) for at, each in enumerate(columns, 1))})"
    outputs = []
    for at, column in enumerate(columns, 1):
        kind, texts, value = str(kind_of(column)), fitted("texts", at), new_column(column.name)
        fill = f"coalesce({texts}[{place}], {texts}[1])"
        if method == "model":
            scores = let(
                "_terms", terms, f"list_transform({fitted('matrix', at)}, lambda _row: list_dot_product(_row, _terms))"
            )
            position = f"({scores}[1] * {fitted('numbers', at)}[2] + {fitted('numbers', at)}[1])"
            best = let("_scores", scores, f"{texts}[list_position(_scores, list_max(_scores))]")
            fill = _FROM_POSITION.get(kind, "{}").format(position) if _is_ordered(column) else best
        if kind == "number":
            is_widened = method in ("mean", "model") or types.is_float(column.type)
            known = f"CASE WHEN NOT isnan({value}::DOUBLE) THEN {value}::DOUBLE END"
            filled = (
                f"coalesce({known}, {fill}::DOUBLE)"
                if is_widened
                else (
                    f"coalesce({typed_column(column) if types.is_whole(column.type) else value}, {fill}::{column.type})"
                )
            )
        elif column.type == "VARCHAR":
            filled = f"CASE WHEN trim({value}::VARCHAR) <> '' THEN {value}::VARCHAR ELSE {fill} END"
        else:
            filled = f"coalesce({value}::{column.type}, ({fill})::{column.type})"
        outputs.append(Output(column.name, filled))
    return outputs


def _is_ordered(column: Column) -> bool:
    return kind_of(column) in ("number", *_FROM_POSITION)


def _terms(column: Column, at: int) -> str:
    """Nothing for a column that was left out."""
    if _is_ordered(column):
        return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [coalesce({_standard(column, at)}, 0)] END"
    own = f"trim({new_column(column.name)}::VARCHAR)"
    indicators = (
        f"list_transform({fitted('texts', at)}, lambda _text: ({own} IS NOT DISTINCT FROM trim(_text))::DOUBLE)"
    )
    return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [0e0] ELSE {indicators} END"
