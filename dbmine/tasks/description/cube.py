"""The iceberg cube. A kernel finds the cells, and each takes its values from one of its rows."""

from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.plan import LABEL_TYPES, Column, Kernel, Routine, Sql
from dbmine.prepare import types
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, name
from dbmine.tasks.description.aggregates import aggregates_of
from dbmine.tasks.task import Findings, Request

CUBE = Routine(
    "cube",
    "dbmine.kernels.cube:cube",
    None,
    {"cells": {"row": "BIGINT", "mask": "BIGINT", "size": "BIGINT", "totals": "DOUBLE[]"}},
)
_MOST_DIMENSIONS = 62
_STARTING = "With no count or support, a cell needs 1% of the rows, and at least 2. Give one to choose."


def plan_cube(request: Request) -> Findings:
    dimensions, settings, aggregates = request.listed(Clause.RELATED_TO), request.settings, aggregates_of(request)
    if len(dimensions) > _MOST_DIMENSIONS:
        raise request.refuse(
            f"A cube can have {_MOST_DIMENSIONS} dimensions, not {len(dimensions)}.", Clause.RELATED_TO
        )
    if settings["count"] and settings["support"]:
        raise request.refuse("Give support or count, not both.", "count")
    is_open = not (settings["count"] or settings["support"])
    parts = [part for each in aggregates for part in each.parts]
    values = {"row": "_row"} | {each.sql: _key(each) for each in dimensions}
    for at, (function, column) in enumerate(parts):
        values[f"part{at}"] = (
            f"CASE WHEN {column.sql} IS NOT NULL THEN 1e0 END" if function == "count" else f"{column.sql}::DOUBLE"
        )
    options = {
        "names": [each.name for each in dimensions],
        "functions": [part.function for part in parts],
        "count": settings["count"] or 1 + is_open,
        "support": (settings["support"] or Fraction(is_open, 100)).as_integer_ratio(),
        "max_results": settings["max_results"],
    }
    columns = {
        each.name: f"CASE WHEN mask >> {len(dimensions) - at} & 1 = 1 THEN {each.sql} END"
        for at, each in enumerate(dimensions, 1)
    }
    totals = (f"totals[{at}]" for at in range(1, len(parts) + 1))
    measured = {"count": "size"} | {each.name: each.value([next(totals) for _ in each.parts]) for each in aggregates}
    request.refuse_clash(
        [*columns, "grouping_id", "count", *(each.name for each in aggregates)], advice="Give it another name with AS."
    )
    selected = columns | measured | {"grouping_id": f"{2 ** len(dimensions) - 1} - mask"}
    found = f"SELECT c._group, {listed(f'{value} AS {name(column)}' for column, value in selected.items())}"
    steps = (
        Sql(
            "_cases", f"SELECT _group, {listed(f'{value} AS {column}' for column, value in values.items())} FROM {ROWS}"
        ),
        Kernel("_cubed", CUBE, "_cases", tuple(values), options=options),
        Sql("_found", f"{found}\nFROM _cubed_cells c JOIN {ROWS} r ON r._row = c.row"),
    )
    shown = ["grouping_id"] * any(each.text.lower() == "grouping_id" for each in request.find.listed(Clause.ANALYZE))
    ranking = ("count DESC", "grouping_id DESC", *(f"{name(column)} ASC NULLS LAST" for column in columns))
    return Findings(
        steps, (_STARTING,) * is_open, columns=(*columns, *measured, *shown), ranking=ranking, has_analysis=True
    )


def _key(column: Column) -> str:
    """Something that a kernel can take, and that is equal where the column is."""
    if column.is_collated or column.type == "INTERVAL":
        return f"CASE WHEN {column.sql} IS NOT NULL THEN dense_rank() OVER (ORDER BY {column.sql}) END"
    is_plain = column.type in LABEL_TYPES or (types.is_whole(column.type) and types.is_narrow(column.type))
    return column.sql if is_plain else f"({column.sql}{' + 0' * types.is_float(column.type)})::VARCHAR"
