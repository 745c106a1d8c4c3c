"""The iceberg cube. SQL makes the base cells, and a kernel the others, each of which takes its values from a base cell.

The kernel knows only doubles, and yet aggregates are exact: it adds whole numbers a few bits at a time, and for a
minimum or maximum it finds the base cell that has it.
"""

from dataclasses import dataclass, field
from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.plan import LABEL_TYPES, Column, Kernel, Routine, Sql
from dbmine.prepare import types
from dbmine.prepare.groups import ROWS
from dbmine.quoting import aliased, listed, literal, name, refusal
from dbmine.tasks.description.aggregates import SHARE, Part, aggregates_of
from dbmine.tasks.task import Findings, Request

CUBE = Routine(
    "cube",
    "dbmine.kernels.cube:cube",
    None,
    {"cells": {"row": "BIGINT", "mask": "BIGINT", "size": "BIGINT", "totals": "DOUBLE[]"}},
)
_BASE = "_base_cells"
_MOST_DIMENSIONS = 62
_LIMB = 22  # bits, so that a sum over 2**31 rows fits in a double's 53
_BITS = {"BOOLEAN": 1, "TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_STARTING = "With no count or support, a cell needs 1% of the rows, and at least 2. Give one to choose."


def plan_cube(request: Request) -> Findings:
    dimensions, settings, aggregates = request.listed(Clause.RELATED_TO), request.settings, aggregates_of(request)
    if len(dimensions) > _MOST_DIMENSIONS:
        raise request.refuse(
            f"A cube can have {_MOST_DIMENSIONS} dimensions, not {len(dimensions)}.", Clause.RELATED_TO
        )
    is_open = not (settings["count"] or settings["support"])
    totals = _Totals()
    analyzed = {each.name: each.value([totals.of(part) for part in each.parts]) for each in aggregates}
    keys = listed(dict.fromkeys(["_group", *(each.sql for each in dimensions)]))
    parts = "".join(f", {function}({value}) AS part{at}" for (function, value), at in totals.places.items())
    base = f"SELECT {keys}, count(*) AS weight{parts}, row_number() OVER () AS _row FROM {ROWS} GROUP BY {keys}"
    values = {"row": "_row", "weight": "weight"} | {each.sql: _key(each) for each in dimensions} | totals.inputs
    options = {
        "names": [each.name for each in dimensions],
        "functions": [function for function, _ in totals.places],
        "count": settings["count"] or 1 + is_open,
        "support": (settings["support"] or Fraction(is_open, 100)).as_integer_ratio(),
        "max_results": settings["max_results"],
    }
    columns = {
        each.name: f"CASE WHEN mask >> {len(dimensions) - at} & 1 = 1 THEN r.{each.sql} END"
        for at, each in enumerate(dimensions, 1)
    }
    measures = {
        "count": "size",
        "grouping_id": f"{2 ** len(dimensions) - 1} - mask",
        SHARE: "size::DOUBLE / max(size) OVER (PARTITION BY c._group)",
    }
    if all(each.formula != name(SHARE) for each in aggregates):
        del measures[SHARE]
    added = [each.name for each in aggregates if each.formula != name(each.name.lower())]
    request.refuse_clash([*columns, *measures, *added], advice="Give it another name with AS.")
    selected = columns | measures | {each: analyzed[each] for each in added}
    found = f"SELECT c._group, {aliased(selected)}"
    steps = (
        Sql(_BASE, base),
        Sql("_cases", f"SELECT _group, {aliased(values)} FROM {_BASE}"),
        Kernel("_cubed", CUBE, "_cases", tuple(values), options=options),
        Sql("_found", f"{found}\nFROM _cubed_cells c JOIN {_BASE} r ON r._row = c.row{''.join(totals.joins.values())}"),
    )
    ranking = ("count DESC", "grouping_id DESC", *(f"{name(column)} ASC NULLS LAST" for column in columns))
    return Findings(
        steps, (_STARTING,) * is_open, columns=(*columns, "count", *analyzed), ranking=ranking, has_analysis=True
    )


@dataclass
class _Totals:
    """What the kernel is asked for: the place in `totals` of each function and value, and joins to base cells."""

    places: dict[tuple[str, str], int] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # for each place, a DOUBLE over a base cell
    joins: dict[str, str] = field(default_factory=dict)

    def of(self, part: Part) -> str:
        """SQL for a cell's part, in the type that GROUP BY gives it."""
        function, column = part
        if function == "count":
            return self._total("sum", f"{column.sql} IS NOT NULL")
        if function == "sum":
            return f"(CASE WHEN {self.of(Part('count', column))} > 0 THEN {self._sum(column)} END)"
        row, own = self._total(function, column.sql, column.type), f"{function}_{column.sql}"
        self.joins[own] = f"\nJOIN {_BASE} {own} ON {own}._row = {row}::BIGINT"
        return f"{own}.part{self.places[function, column.sql]}"

    def _total(self, function: str, value: str, type_name: str = "") -> str:
        at = self.places.setdefault((function, value), len(self.places) + 1)
        own = f"part{at}"
        self.inputs[own] = f"({own if function == 'sum' else _order(own, type_name)})::DOUBLE"
        return f"totals[{at}]"

    def _sum(self, column: Column) -> str:
        value = f"coalesce({column.sql}, 0::{column.type})"
        if types.is_float(column.type) or column.type == "UHUGEINT":
            return self._total("sum", value)
        if bits := _BITS.get(column.type.removeprefix("U")):
            total = self._whole_sum(f"{value}::{column.type if bits > 32 else 'BIGINT'}", bits)
            return _or_refused(total, column) if bits > 64 else total
        whole = "BIGINT" if types.is_narrow(column.type) and column.type != "BIGNUM" else "HUGEINT"
        units = self._whole_sum(_or_refused(f"replace({value}::VARCHAR, '.', '')::{whole}", column), _BITS[whole])
        if column.type == "BIGNUM":
            return f"{_or_refused(units, column)}::VARCHAR::BIGNUM"
        scale = types.decimals(column.type)
        return _or_refused(f"{units}::DECIMAL(38, 0) * '1e-{scale}'::DECIMAL(38, {scale})", column)

    def _whole_sum(self, value: str, bits: int) -> str:
        """The highest limb has the sign."""
        highest, *lower = reversed(range(0, bits, _LIMB))
        total = f"{self._total('sum', f'{value} >> {highest}')}::HUGEINT"
        for shift in lower:
            total = f"({total} * {2**_LIMB} + {self._total('sum', f'({value} >> {shift}) & {2**_LIMB - 1}')}::BIGINT)"
        return total


def _or_refused(value: str, column: Column) -> str:
    fault = refusal("A sum of {} has more than 38 digits. Cast it to DOUBLE.", literal(column.name))
    return f"coalesce(try({value}), {fault})"


def _order(value: str, type_name: str) -> str:
    """A number that is in the order of the values, as a double too. Only ranks need a sort."""
    if type_name == "DATE":
        return f"{value} - DATE '1970-01-01'"
    is_exact = types.is_narrow(type_name) and type_name not in ("BIGINT", "FLOAT", "DOUBLE")
    return value if types.is_number(type_name) and is_exact else _rank(value)


def _rank(value: str) -> str:
    return f"CASE WHEN {value} IS NOT NULL THEN dense_rank() OVER (ORDER BY {value} ASC) END"


def _key(column: Column) -> str:
    """Something that a kernel can take, and that is equal where the column is."""
    if column.is_collated or column.type == "INTERVAL":
        return _rank(column.sql)
    is_plain = column.type in LABEL_TYPES or (types.is_whole(column.type) and types.is_narrow(column.type))
    return column.sql if is_plain else f"({column.sql}{' + 0' * types.is_float(column.type)})::VARCHAR"
