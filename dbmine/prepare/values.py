"""How a model reads a column: as a number, a moment or a category. Training and scoring read it the same way."""

import re
from collections.abc import Sequence

from dbmine.language.tokens import tokenize
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.quoting import listed, literal, name

TERMS = "terms"  # the kind of a list of text
OWN_PREFIX = "_dbmine_"  # of the columns that scoring adds along the way
NEW = "_dbmine_new"  # what the SQL of a stored model calls a new row
TRIMMED = r"regexp_replace({}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"

# For each kind that lies on a scale: the type that its values are cast to, and SQL for a position from that.
_ORDERED = {
    "number": ("DOUBLE", "{}"),
    "element": ("DOUBLE", "{}"),  # of a vector
    "moment": ("TIMESTAMP", "epoch_us({})::DOUBLE"),
    "instant": ("TIMESTAMPTZ", "epoch_us({})::DOUBLE"),
    "time": ("TIME", "epoch_us({})::DOUBLE"),
    "duration": ("INTERVAL", "epoch({})"),
}
_KINDS = {
    "TIMESTAMP WITH TIME ZONE": "instant",
    "TIME": "time",
    "TIME_NS": "time",
    "TIME WITH TIME ZONE": "time",
    "INTERVAL": "duration",
    "BOOLEAN": "flag",
    "VARCHAR": "text",
    "UUID": "uuid",
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TRUTHS = {"true": ("true", "t", "yes", "y"), "false": ("false", "f", "no", "n")}


def new_column(column: str) -> str:
    """Qualified, as a missing column could otherwise be an outer query's, or DuckDB's function `user`."""
    return f"{NEW}.{name(column)}"


def columns_read(source: str) -> list[str]:
    tokens = tokenize(source)
    return [tokens[at + 2].identifier for at, token in enumerate(tokens) if token.text == NEW]


def typed_column(column: Column) -> str:
    """A new row's column in the type that an expression had it in. A number is not rounded to fit."""
    value = new_column(column.name)
    if types.is_whole(column.type):
        fault = literal(f"The model needs {column.name} to be a whole number, and it has the value ")
        is_fraction = f"try_cast({value} AS DOUBLE) <> trunc(try_cast({value} AS DOUBLE))"
        whole = _strictly(value, column.type, column.name)
        return f"(CASE WHEN {is_fraction} THEN error({fault} || {value}::VARCHAR) ELSE {whole} END)"
    if types.is_number(column.type):
        return _strictly(value, "DOUBLE", column.name)
    if column.type.startswith(("VARCHAR", "ENUM")) and not types.element_type(column.type):
        return f"({value}::VARCHAR)"
    return _strictly(value, column.type, column.name)


def element_source(vector: str, place: int, length: int, column: str) -> str:
    """The first element's also checks the length."""
    fault, size = (
        literal(f"The model needs {column} to have {length} elements, and it has "),
        f"len({vector}::DOUBLE[])",
    )
    checked = f"(CASE WHEN {size} <> {length} THEN error({fault} || {size}) ELSE {vector}[1] END)"
    return f"{vector}[{place}]" if place > 1 else checked


def kind_of(column: Column) -> str | None:
    """None for what holds several values, unless they are a list of numbers."""
    if types.is_number(types.element_type(column.type) or ""):
        return "vector"
    if types.element_type(column.type) or column.type.startswith(("STRUCT", "MAP", "UNION")):
        return None
    if types.is_number(column.type):
        return "number"
    return _KINDS.get(column.type, "moment" if types.is_moment(column.type) else "other")


def is_terms(column: Column) -> bool:
    element = types.element_type(column.type) or ""
    return element.startswith(("VARCHAR", "ENUM")) and not types.element_type(element)


def training_value(value: str, kind: str) -> str:
    """SQL for a column whose type is known to be of the kind: a DOUBLE, a BOOLEAN or text."""
    if kind in _ORDERED:
        type_name, position = _ORDERED[kind]
        number = position.format(f"{value}::{type_name}")
        return f"CASE WHEN isinf({value}) THEN 'inf' ELSE {number} END" if "STAMP" in type_name else number
    type_name = {"vector": "DOUBLE[]", TERMS: "VARCHAR[]"}.get(kind, "VARCHAR")
    return value if kind == "flag" else f"{value}::{type_name}"


def scoring_value(value: str, kind: str, categories: Sequence[str], column: str) -> str:
    """SQL for a finite DOUBLE or a category's code, or else NULL, from a column of any type.

    A file's types are guessed from its values, so those of a few new rows often differ from the training table's.
    DuckDB drops the branches for other types while it binds.
    """
    if kind in _ORDERED:
        type_name, position = _ORDERED[kind]
        number = position.format(_strictly(value, type_name, column))
        return f"CASE WHEN isfinite({number}) THEN {number} END"
    if kind == "flag":
        return f"{_strictly(value, 'BOOLEAN', column)}::INTEGER"
    return category_code(value, categories, column)


def category_code(value: str, categories: Sequence[str], column: str) -> str:
    """Text that was read as a truth or a number has lost its spelling, and is matched by what it means."""
    if not categories:
        return "NULL::INTEGER"
    text, texts = f"{value}::VARCHAR", listed(map(literal, categories))
    if any("\0" in each for each in categories):  # no ENUM can hold one
        return f"list_position([{texts}], {TRIMMED.format(text)}) - 1"
    meanings: dict[str, dict[str, str | None]] = {"BOOLEAN": {}, "DOUBLE": {}}  # None where two mean the same
    for each in categories:
        truth = next((truth for truth, words in _TRUTHS.items() if each.lower() in words), None)
        if meaning := truth or (_NUMBER.fullmatch(each) and repr(float(each))):
            own = meanings["BOOLEAN" if truth else "DOUBLE"]
            own[meaning] = None if meaning in own else each
    fault = literal(f"{column} could be either of two categories. Read it as text: it has the value ")
    cases = [f"WHEN typeof({value}) = 'VARCHAR' THEN {TRIMMED.format(text)}"]
    for kind, own in meanings.items():
        place = f"list_position([{listed(map(literal, own))}]::{kind}[], try_cast({text} AS {kind}))"
        meant = f"coalesce([{listed(map(literal, own.values()))}][{place}], error({fault} || {text}))"
        is_kind = f"typeof({value}) {'=' if kind == 'BOOLEAN' else '<>'} 'BOOLEAN'"
        cases += [f"WHEN {is_kind} AND {place} > 0 THEN {meant}"] * bool(own)
    spellings = (text, f"CASE {' '.join(cases)} END")
    return f"coalesce({listed(f'enum_code(try_cast({each} AS ENUM({texts})))' for each in spellings)})::INTEGER"


def _strictly(value: str, type_name: str, column: str) -> str:
    """Blank text is NULL, and other text that is not of the type is an error that names the column."""
    text = f"{value}::VARCHAR"
    fault = f"error({literal(f'The model needs {column} to be a {type_name}, and it has the value ')} || {text})"
    read = f"coalesce(try_cast({text} AS {type_name}), CASE WHEN regexp_matches({text}, '[^\\s\\pZ]') THEN {fault} END)"
    return f"(CASE WHEN typeof({value}) = 'VARCHAR' THEN {read} ELSE {value}::{type_name} END)"
