"""Each transform's SQL, over a row and what `learners.transforms` has fitted for each attribute.

A stored transform reads a new row, whose types may be any. Otherwise they are known, and the SQL is far shorter.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.prepare.transforms import ADDED, DROPPED, MODEL_CATEGORIES, NOT_BLANK, SHARED, Output, fitted
from dbmine.prepare.values import TRIMMED, kind_of, new_column, scoring_value, training_value, typed_column
from dbmine.quoting import let, listed, literal
from dbmine.tasks.sources import source_of, sources_of
from dbmine.tasks.task import Request

_FROM_POSITION = {
    "moment": "make_timestamp({}::BIGINT)",
    "instant": "to_timestamp({} / 1e6)",
    "time": "TIME '00:00' + to_microseconds({}::BIGINT)",
    "duration": "to_seconds({})",
}
_TERMS = "_dbmine_terms"
_FEW_EDGES = 8  # among more, a binary search is quicker
_HAAR_LEVELS = 6  # that are written out. A loop, which is several times slower, does the 64th that is left


def _value(request: Request, column: Column) -> str:
    return new_column(column.name) if request.is_stored else column.sql


def _position(request: Request, column: Column, value: str = "") -> str:
    """A finite DOUBLE, or NULL."""
    value, kind = value or _value(request, column), str(kind_of(column))
    if request.is_stored:
        return scoring_value(value, kind, (), column.name)
    number = value if column.type == "DOUBLE" else training_value(value, kind)
    is_finite = kind == "number" and not types.is_float(column.type) and column.type != "BIGNUM"
    return number if is_finite else f"CASE WHEN isfinite({number}) THEN {number} END"


def may_be_ids(request: Request, columns: Sequence[Column]) -> list[Column]:
    """Only their values can tell whether they are running numbers."""
    named = {column.sql for column, source in sources_of(request).items() if source.is_named}
    return [each for each in columns if each.sql not in named and kind_of(each) == "number"]


def _dropped(request: Request, columns: Sequence[Column]) -> list[Output]:
    """What may be an id stays, as the result's columns cannot depend on whether it is one."""
    staying = set(may_be_ids(request, columns))
    return [Output(each.name, _value(request, each), DROPPED) for each in columns if each not in staying]


def scaled(request: Request, columns: Sequence[Column]) -> list[Output]:
    return [Output(each.name, _standard(request, each, at)) for at, each in enumerate(columns, 1)]


def _standard(request: Request, column: Column, at: int) -> str:
    return f"({_position(request, column)} - {fitted('numbers', at)}[1]) / {fitted('numbers', at)}[2]"


def as_written(value: str, column: Column) -> str:
    """A FLOAT 0.7 widens to 0.699999988, which would show in labels and fall below the edge 0.7."""
    return f"{value}::VARCHAR" if column.type == "FLOAT" else value


def binned(request: Request, columns: Sequence[Column]) -> list[Output]:
    """What lies beyond the fitted range goes in the first or the last bin. A column that has none keeps its values."""
    smoothing, outputs = request.settings["smoothing"], []
    for at, column in enumerate(columns, 1):
        x, rows, labels = f"{_TERMS}_{at}", fitted("matrix", at), fitted("texts", at)
        own, place = _value(request, column), _bin_of(request, x, fitted("numbers", at))
        least, most = f"{rows}[2][_bin]", f"{rows}[3][_bin]"
        values = {
            None: f"CASE WHEN {labels}[1] IS NULL THEN {own}::VARCHAR ELSE {labels}[{place}] END",
            "mean": f"coalesce({rows}[1][{place}], {x})",
            "boundary": f"coalesce({let('_bin', place, f'if({x} - {least} <= {most} - {x}, {least}, {most})')}, {x})",
        }
        position = _position(request, column, as_written(own, column))
        outputs += [Output(x, position, SHARED), Output(column.name, values[smoothing])]
    return outputs


def _bin_of(request: Request, x: str, edges: str) -> str:
    """From 1. Under equal_depth, values that fill bins by themselves can make twice as many as were asked for."""
    most = request.settings["bins"] * (2 if request.algorithm == "equal_depth" else 1) - 1
    if most <= _FEW_EDGES and request.algorithm != "entropy":
        tests = " ".join(f"WHEN {edges}[{at}] <= {x} THEN {at + 1}" for at in range(most, 0, -1))
        return f"CASE {tests} WHEN {x} IS NOT NULL THEN 1 END"
    steps = f"[1 << _power FOR _power IN range(floor(log2(len({edges}) + 1))::BIGINT, -1, -1)]"
    moved = f"CASE WHEN {edges}[_below + _step] <= {x} THEN _below + _step ELSE _below END"
    return f"CASE WHEN {x} IS NOT NULL THEN 1 + list_reduce({steps}, lambda _below, _step: {moved}, 0::BIGINT) END"


def components(request: Request, columns: Sequence[Column]) -> list[Output]:
    prefix, size = request.settings["prefix"] or "", len(columns)
    standards = listed(f"coalesce({_standard(request, each, at)}, 0)" for at, each in enumerate(columns, 1))

    def component(at: int) -> Output:
        loadings = f"{fitted('numbers', size + 1)}[{at * size + 1}:{(at + 1) * size}]"
        return Output(f"{prefix}component_{at + 1}", f"list_dot_product({_TERMS}, {loadings})", ADDED)

    added = map(component, range(request.settings["k"]))
    return [*_dropped(request, columns), Output(_TERMS, f"[{standards}]", SHARED), *added]


def wavelets(request: Request, columns: Sequence[Column]) -> list[Output]:
    """Haar's orthonormal coefficients of a row's numbers, padded with zeros to a power of two: the coarsest first."""
    signal, *sums, found, kept = (f"{_TERMS}_{at}" for at in range(_HAAR_LEVELS + 4))
    padded = f"list_resize({signal}, 1 << ceil(log2(len({signal})))::BIGINT, 0e0)"
    shared = {
        **_signal(request, columns, signal),
        sums[0]: f"CASE WHEN list_count({signal}) = len({signal}) AND len({signal}) > 0 THEN {padded} END",
        **{
            coarser: f"CASE WHEN len({finer}) > 1 THEN {_paired(finer, '+')} ELSE {finer} END"
            for finer, coarser in pairwise(sums)
        },
    }
    halved = f"list_concat({_paired('_all', '+', '_size')}, {_paired('_all', '-', '_size')}, _all[_size + 1:])"
    sizes = f"[len({sums[-1]}) >> _level FOR _level IN range(log2(len({sums[-1]}))::BIGINT)]"
    coarsest = f"list_reduce({sizes}, lambda _all, _size: {halved}, {sums[-1]})"
    details = listed(_paired(each, "-") for each in reversed(sums[:-1]))
    value = f"CASE WHEN {sums[0]} IS NOT NULL THEN list_concat({coarsest}, {details}) END"
    if k := request.settings["k"]:
        shared |= {found: value, kept: f"list_grade_up(list_transform({found}, lambda _own: -abs(_own)), 'ASC')[:{k}]"}
        value = f"list_transform({found}, lambda _own, _at: CASE WHEN list_contains({kept}, _at) THEN _own ELSE 0 END)"
    added = Output((request.settings["prefix"] or "") + "coefficients", value, ADDED)
    return [*_dropped(request, columns), *(Output(*each, SHARED) for each in shared.items()), added]


def _paired(signal: str, sign: str, size: str = "") -> str:
    """The sums or the differences of its first values, two by two."""
    firsts = f"range(1, {size or f'len({signal})'}, 2)"
    return f"list_transform({firsts}, lambda _at: ({signal}[_at] {sign} {signal}[_at + 1]) / sqrt(2))"


def _signal(request: Request, columns: Sequence[Column], name: str) -> dict[str, str]:
    """Shared outputs. The last has that name, and is a row's numbers as one list, less any that turn out to be ids."""
    judged = {each: f"{fitted('numbers', at)}[1] = 1" for at, each in enumerate(may_be_ids(request, columns), 1)}
    shared, pieces = {}, []
    for is_vector, [*run] in groupby(columns, lambda each: kind_of(each) == "vector"):
        if is_vector:
            pieces += [f"{_value(request, each)}::DOUBLE[]" for each in run]
            continue
        numbers, kept = f"{name}_{len(pieces)}", f"{name}_kept_{len(pieces)}"
        shared[numbers] = f"[{listed(_position(request, each) for each in run)}]"
        shared[kept] = f"[{listed(judged.get(each, 'true') for each in run)}]"
        pieces.append(f"CASE WHEN false IN {kept} THEN list_where({numbers}, {kept}) ELSE {numbers} END")
    return shared | {name: f"list_concat({listed(pieces)}, [])"}


def imputed(request: Request, columns: Sequence[Column]) -> list[Output]:
    """A column keeps its type. Only averaged numbers, and floats in a stored imputation, become DOUBLE."""
    method, place = request.algorithm, _class_place(request, fitted("texts", len(columns) + 1))
    outputs = []
    if method == "model":
        terms = listed(_terms(request, each, at) for at, each in enumerate(columns, 1))
        gaps = f"list_count([{listed(_unless_gap(request, each) for each in columns)}]) < {len(columns)}"
        outputs.append(Output(_TERMS, f"CASE WHEN {gaps} THEN list_concat([1e0], {terms}) ELSE [] END", SHARED))
    for at, column in enumerate(columns, 1):
        texts = fitted("texts", at)
        by_class = f"coalesce({texts}[{place}], {texts}[1])" if place else f"{texts}[1]"
        fill = _predicted(column, at) if method == "model" else by_class
        outputs.append(Output(column.name, _filled(request, column, fill, f"{texts}[1] IS NULL")))
    return outputs


def _unless_gap(request: Request, column: Column) -> str:
    """A number, or NULL if the value may be a gap."""
    if _is_ordered(column):
        return _position(request, column)
    return f"CASE WHEN {_begins_plainly(_value(request, column) + '::VARCHAR')} THEN 0 END"


def _begins_plainly(text: str) -> str:
    """Most text does, and is then known not to be blank without a regex."""
    return f"unicode({text}) BETWEEN 33 AND 126"


def _class_place(request: Request, labels: str) -> str:
    """Of a row's class among the fills, where 1 is for all rows. A number is matched by value, as 1.0 is with 1."""
    if not (target := request.single(Clause.ACCORDING_TO)):
        return ""
    own = source_of(request, Clause.ACCORDING_TO, target).sql if request.is_stored else target.sql
    spellings = [TRIMMED.format(_spelling(own))]
    if types.is_number(target.type):
        spellings.append(f"try_cast({own} AS {target.type})::VARCHAR")
        spellings[1] = (
            f"CASE WHEN try_cast({spellings[1]} AS DOUBLE) = try_cast({own} AS DOUBLE) THEN {spellings[1]} END"
        )
    places = (f"CASE WHEN {each} IS NOT NULL THEN list_position({labels}, {each}) END" for each in spellings)
    return f"1 + coalesce({listed(places)}, 0)"


def _spelling(value: str) -> str:
    """The fit tells apart what a collation would not."""
    return f'({value}::VARCHAR COLLATE "binary")'


def _predicted(column: Column, at: int) -> str:
    weights, numbers = fitted("matrix", at), fitted("numbers", at)
    if _is_ordered(column):
        position = f"(list_dot_product({weights}[1], {_TERMS}) * {numbers}[2] + {numbers}[1])"
        return _FROM_POSITION.get(str(kind_of(column)), "{}").format(position)
    scores = f"list_transform({weights}, lambda _row: list_dot_product(_row, {_TERMS}))"
    return let("_scores", scores, f"{fitted('texts', at)}[list_position(_scores, list_max(_scores))]")


def _filled(request: Request, column: Column, fill: str, has_no_texts: str) -> str:
    """New rows may have the column in another type than it was fitted in, and a known value is never rounded."""
    value, kind = _value(request, column), kind_of(column)
    if column.type == '"NULL"':  # to which nothing can be cast
        return value
    if column.type == "VARCHAR":
        text = f"{value}::VARCHAR"
        return (
            f"CASE WHEN {has_no_texts} OR {_begins_plainly(text)} THEN {text} "
            f"WHEN {_is_written(text)} THEN {text} ELSE coalesce({fill}, {text}) END"
        )
    is_averaged = kind == "number" and request.algorithm in ("mean", "model")
    if is_averaged or types.is_float(column.type):
        own = "DOUBLE" if is_averaged or request.is_stored else column.type
        number = typed_column(replace(column, type=own)) if request.is_stored else f"{value}::{own}"
        return f"coalesce(nullif({number}, 'nan'::{own}), {fill}::{own})"
    if not request.is_stored:
        return f"coalesce({value}, ({fill})::{column.type})"
    is_gap = f"CASE WHEN typeof({value}) IN ('FLOAT', 'DOUBLE') THEN isnan(try_cast({value}::VARCHAR AS DOUBLE)) END"
    known = f"CASE WHEN {is_gap} THEN NULL ELSE {_as_fitted(column)} END" if kind == "number" else _as_fitted(column)
    return f"coalesce({known}, ({fill})::{column.type})"


def _is_written(text: str) -> str:
    return f"regexp_matches({text}, {literal(NOT_BLANK)})"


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
        f"WHEN {fits} THEN {cast} WHEN {_is_written(text)} THEN error({fault} || {text}) END"
    )


def _is_ordered(column: Column) -> bool:
    return kind_of(column) in ("number", *_FROM_POSITION)


def _terms(request: Request, column: Column, at: int) -> str:
    """Nothing for a column that was left out."""
    if _is_ordered(column):
        return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [coalesce({_standard(request, column, at)}, 0)] END"
    texts, zeros = fitted("texts", at), [0] * MODEL_CATEGORIES
    place = f"coalesce(list_position({texts}, {_spelling(_value(request, column))}), {len(zeros) + 1})"
    indicators = f"({[*zeros, 1, *zeros]}::DOUBLE[])[{len(zeros) + 2} - {place}:][:len({texts})]"
    return f"CASE WHEN len({fitted('numbers', at)}) > 0 THEN [0e0] ELSE {indicators} END"
