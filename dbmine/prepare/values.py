"""How a model reads a column: as a number, a moment or a category. Training and scoring read it the same way."""

from collections.abc import Sequence

from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.quoting import listed, literal

TRIMMED = r"regexp_replace({}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"

# For each kind that lies on a scale: the type that its values are cast to, and SQL for a position from that.
_ORDERED = {
    "number": ("DOUBLE", "{}"),
    "moment": ("TIMESTAMP", "epoch_us({})::DOUBLE"),
    "instant": ("TIMESTAMPTZ", "epoch_us({})::DOUBLE"),
    "time": ("TIME", "epoch_us({})::DOUBLE"),
    "duration": ("INTERVAL", "epoch({})"),
}
_KINDS = {
    "TIMESTAMP WITH TIME ZONE": "instant",
    "TIME": "time",
    "INTERVAL": "duration",
    "BOOLEAN": "flag",
    "VARCHAR": "text",
    "UUID": "uuid",
}
_TRUTHS = {"true": ("true", "t", "yes", "y"), "false": ("false", "f", "no", "n")}


def kind_of(column: Column) -> str | None:
    """None for what holds several values, such as a list."""
    if types.element_type(column.type) or column.type.startswith(("STRUCT", "MAP", "UNION")):
        return None
    if types.is_number(column.type):
        return "number"
    return _KINDS.get(column.type, "moment" if types.is_moment(column.type) else "other")


def training_value(value: str, kind: str) -> str:
    """SQL for a column whose type is known to be of the kind: a DOUBLE, a BOOLEAN or text."""
    if kind in _ORDERED:
        type_name, position = _ORDERED[kind]
        return position.format(f"{value}::{type_name}")
    return value if kind == "flag" else f"{value}::VARCHAR"


def scoring_value(value: str, kind: str, categories: Sequence[str], name: str) -> str:
    """SQL for a finite DOUBLE or a category's code, or else NULL, from a column of any type.

    A file's types are guessed from its values, so those of a few new rows often differ from the training table's.
    DuckDB drops the branches for other types while it binds.
    """
    if kind in _ORDERED:
        type_name, position = _ORDERED[kind]
        number = position.format(_strictly(value, type_name, name))
        return f"CASE WHEN isfinite({number}) THEN {number} END"
    if kind == "flag":
        return f"{_strictly(value, 'BOOLEAN', name)}::INTEGER"
    return category_code(value, categories)


def category_code(value: str, categories: Sequence[str]) -> str:
    if not categories:
        return "NULL::INTEGER"
    text = f"{value}::VARCHAR"
    spellings = [text, f"CASE WHEN typeof({value}) IN ('FLOAT', 'DOUBLE') THEN regexp_replace({text}, '\\.0$', '') "]
    truths = {truth: each for each in categories for truth, words in _TRUTHS.items() if each.lower() in words}
    for truth, category in truths.items():
        spellings[1] += f"WHEN typeof({value}) = 'BOOLEAN' AND {text} = '{truth}' THEN {literal(category)} "
    spellings[1] += f"ELSE {TRIMMED.format(text)} END"
    known = f"ENUM({listed(map(literal, categories))})"
    if any("\0" in each for each in categories):  # no literal can hold one
        return f"list_position([{listed(map(literal, categories))}], {spellings[1]}) - 1"
    return f"coalesce({listed(f'enum_code(try_cast({each} AS {known}))' for each in spellings)})::INTEGER"


def _strictly(value: str, type_name: str, name: str) -> str:
    """Blank text is NULL, and other text that is not of the type is an error that names the column."""
    text = f"{value}::VARCHAR"
    fault = f"error({literal(f'The model needs {name} to be a {type_name}, and it has the value ')} || {text})"
    read = f"coalesce(try_cast({text} AS {type_name}), CASE WHEN regexp_matches({text}, '[^\\s\\pZ]') THEN {fault} END)"
    return f"(CASE WHEN typeof({value}) = 'VARCHAR' THEN {read} ELSE {value}::{type_name} END)"
