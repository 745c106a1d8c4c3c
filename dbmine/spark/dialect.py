"""DuckDB's SQL as Spark's. sqlglot writes something for nearly anything, so only what is listed here may pass."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

from dbmine.errors import StatementError
from dbmine.quoting import name
from dbmine.spark.executor import Shape

_TYPES = exp.DataType
_Type = exp.DataType.Type
_STRUCTURE = (
    "Alias CTE Column DataType DataTypeParam Dot From Group Having Identifier Limit Offset Order Ordered Paren Select "
    "Subquery TableAlias Tuple Values Var Where WindowSpec With"
)
_ALIKE = (
    "Abs And Array Boolean Case Ceil Coalesce Count Day Exists Floor If Is Literal Lower Max Min Month Neg Not Null Or "
    "Quarter Star Sum Upper Year CurrentDate DenseRank Lag Lead Rank RowNumber Window"
)
_OPERATORS = "Add Between EQ GT GTE Greatest In LT LTE Least Mod Mul NEQ NullSafeEQ NullSafeNEQ Nullif Sub"
_DAYS_OR_MORE = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")


class Table(NamedTuple):
    sql: str  # what Spark calls it
    shape: Shape


def untranslatable(what: str) -> StatementError:
    return StatementError(
        f"Spark may not give what DuckDB does for {what[:80]}. Put that in a view, in Spark's SQL, and mine the view."
    )


def alias_of(tables: str) -> str:
    """What a FROM clause calls its first table."""
    return str(_parsed(f"SELECT * {tables}").args["from_"].this.alias_or_name)


def translated(query: str, tables: Mapping[tuple[str, ...], Table]) -> str:
    """`tables` are by the parts of their names, in lower case. The result's columns have DuckDB's order, not names."""
    tree = _parsed(query)
    known: dict[str, Table] = {}
    ctes = {each.alias.lower() for each in tree.find_all(exp.CTE)}
    for node in list(tree.find_all(exp.Table)):
        parts = tuple(part.name.lower() for part in node.parts)
        table = _range(node) if isinstance(node.this, exp.GenerateSeries) else tables.get(parts)
        if table and len(parts) == 1 and parts[0] in ctes:
            raise untranslatable(f"a CTE that has the name of the table {parts[0]}")
        if table:
            known[own := f"_table_{len(known)}"] = table
            alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(node.name or "range", True))
            node.set("alias", alias)
            for part, value in {"this": exp.to_identifier(own), "db": None, "catalog": None}.items():
                node.set(part, value)
    for node in list(tree.find_all(exp.Columns)):
        if isinstance(node.this, exp.Star) and isinstance(node.parent, exp.Alias):
            node.parent.replace(node.this)
    try:
        schema: dict[str, Any] = {own: {name(each): kind for each, kind in known[own].shape} for own in known}
        tree = annotate_types(qualify(tree, dialect="duckdb", schema=schema), schema, dialect="duckdb")
        for node in tree.walk():
            if not _RULES.get(type(node).__name__, lambda _: False)(node):
                raise untranslatable(node.sql("duckdb", identify=False).replace('"', ""))
        for node in reversed(list(tree.walk())):
            _rewrite(node, known)
        return str(tree.sql("spark", unsupported_level=sqlglot.ErrorLevel.RAISE))
    except sqlglot.errors.SqlglotError as failure:
        raise untranslatable(f"this FROM clause ({failure})") from failure


def _parsed(query: str) -> Any:
    try:
        return sqlglot.parse_one(query, "duckdb")
    except sqlglot.errors.SqlglotError as failure:
        raise untranslatable("this FROM clause") from failure


def _range(table: exp.Table) -> Table:
    bounds = [table.this.args.get(each) for each in ("start", "end", "step")]
    if not table.this.args.get("is_end_exclusive") or not all(each is None or each.is_int for each in bounds):
        raise untranslatable(table.this.sql("duckdb"))
    arguments = ", ".join(each.sql() for each in bounds if each is not None)
    return Table(f"(SELECT id AS range FROM range({arguments}))", [("range", "BIGINT")])


def _rewrite(node: Any, known: Mapping[str, Table]) -> None:
    if isinstance(node, exp.Table) and node.name in known:
        node.set("this", exp.Var(this=known[node.name].sql))
    elif isinstance(node, exp.Div | exp.Avg):  # Spark would round DECIMALs
        value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
        value.replace(exp.cast(value, "DOUBLE"))
    elif isinstance(node, exp.ArrayAgg):  # Spark would drop NULLs
        node.replace(exp.Var(this=f"collect_list(named_struct('own', {node.this.sql('spark')})).own"))
    elif isinstance(node, exp.Length) and node.this.is_type(_Type.ARRAY):
        node.replace(exp.ArraySize(this=node.this))


def _are(kinds: Any, *values: Any) -> bool:
    return all(value.is_type(*kinds, _Type.NULL) for value in values)


def _has_only(*allowed: str) -> Callable[[Any], bool]:
    return lambda node: all(part in allowed for part, value in node.args.items() if value)


def _operands(node: Any) -> Sequence[Any]:
    return list(node.iter_expressions())


def _is_alike(node: Any) -> bool:
    """Beside another number, a FLOAT is narrowed in DuckDB and widened in Spark. Their dates subtract differently."""
    operands = _operands(node)
    if isinstance(node, exp.Sub) and not (_are(_TYPES.NUMERIC_TYPES, *operands) or node.right.is_type(_Type.INTERVAL)):
        return False
    return not any(each.is_type(_Type.FLOAT) for each in operands)


def _is_plain_cast(node: Any) -> bool:
    """To a whole number, DuckDB rounds and Spark cuts. They spell most types differently."""
    value, wholes, texts = node.this, (*_TYPES.INTEGER_TYPES, _Type.BOOLEAN), _TYPES.TEXT_TYPES
    if node.to.is_type(*_TYPES.TEXT_TYPES):
        return _are((*wholes, *texts, _Type.DATE), value) and not node.to.expressions
    if node.to.is_type(_Type.SMALLINT, _Type.INT, _Type.BIGINT):
        return _are(wholes, value)
    if node.to.is_type(_Type.DATE, _Type.TIMESTAMPNTZ, _Type.TIMESTAMPTZ):
        return _are(_TYPES.TEMPORAL_TYPES, value) or value.is_string
    return bool(node.to.is_type(_Type.DOUBLE)) and _are(_TYPES.NUMERIC_TYPES, value)


def _is_plain_pattern(node: Any) -> bool:
    return bool(node.expression.is_string) and "\\" not in node.expression.name


_RULES: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(f"{_STRUCTURE} {_ALIKE} Avg".split(), lambda _: True),
    **dict.fromkeys(f"{_OPERATORS} Div".split(), _is_alike),
    **dict.fromkeys(("Union", "Except", "Intersect"), lambda node: not node.args.get("by_name")),
    **dict.fromkeys(("Like", "ILike"), _is_plain_pattern),
    **dict.fromkeys(("DPipe", "StartsWith", "Contains"), lambda node: _are(_TYPES.TEXT_TYPES, *_operands(node))),
    "ArrayAgg": lambda node: not isinstance(node.this, exp.Distinct | exp.Order) and not node.find_ancestor(exp.Window),
    "Cast": _is_plain_cast,
    "Distinct": _has_only("expressions"),
    "Explode": lambda node: len(list(node.parent_select.find_all(exp.Explode))) == 1,  # DuckDB would zip several
    "IntDiv": lambda node: _are(_TYPES.INTEGER_TYPES, *_operands(node)),
    "Interval": lambda node: bool(node.unit) and node.this.name.isdigit(),
    "Join": _has_only("this", "on", "side", "kind"),
    "Length": lambda node: _are((*_TYPES.TEXT_TYPES, _Type.ARRAY), node.this),
    "Table": _has_only("this", "alias"),
    "TimestampTrunc": lambda node: node.unit.name.upper() in _DAYS_OR_MORE,
    "Trim": _has_only("this"),
}
