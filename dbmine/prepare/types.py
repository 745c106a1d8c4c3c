"""What preparation needs to know of DuckDB's types, which it gets as text."""

import math
import re

from dbmine.quoting import refusal

_INTEGER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM")
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)")
_LIST = re.compile(r"(.*)\[\d*\]", re.DOTALL)


def element_type(type_name: str) -> str | None:
    """The type of a list's or an array's elements; None for any other type."""
    match = _LIST.fullmatch(type_name)
    return match[1] if match else None


def is_narrow(type_name: str) -> bool:
    """Whether a BIGINT or a DOUBLE tells all of a number type's values apart."""
    if decimal := _DECIMAL.fullmatch(type_name):
        return int(decimal[1]) <= 15
    return type_name not in ("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM")


def decimals(type_name: str) -> float:
    """How many digits a number type can have after the point."""
    decimal = _DECIMAL.fullmatch(type_name)
    return int(decimal[2]) if decimal else math.inf if is_float(type_name) else 0


def is_whole(type_name: str) -> bool:
    return bool(_INTEGER.fullmatch(type_name))


def is_float(type_name: str) -> bool:
    return type_name in ("FLOAT", "DOUBLE")


def is_number(type_name: str) -> bool:
    return is_float(type_name) or is_whole(type_name) or bool(_DECIMAL.fullmatch(type_name))


def is_moment(type_name: str) -> bool:
    return type_name == "DATE" or (type_name.startswith("TIMESTAMP") and element_type(type_name) is None)


def present(value: str, type_name: str) -> str:
    """SQL for a value, with NaN as missing as NULL is, and with one spelling of zero."""
    return f"(CASE WHEN NOT isnan({value}) THEN {value} + 0 END)" if is_float(type_name) else value


def within(value: str, most: str, name: str) -> str:
    """SQL for a number, which is refused if it is finite and further from 0 than `most`."""
    fault = refusal(f"{name} has the value {{}}, which is beyond ±{most}. Scale it, or leave such rows out.", value)
    return f"CASE WHEN abs({value}::DOUBLE) > {most} AND isfinite({value}::DOUBLE) THEN {fault} ELSE {value} END"


def elements(value: str) -> str:
    """SQL for a row per element of a list. An empty or NULL list gives one NULL, so that its row is not lost."""
    return f"unnest(CASE WHEN len({value}) > 0 THEN {value}[:] ELSE [NULL] END)"
