"""Series from long rows, or from a list of numbers in each row. Either way there is a step SERIES."""

from collections.abc import Callable
from dataclasses import dataclass

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.series import GRIDS, KERNEL_COLUMNS, POINTS, SERIES
from dbmine.prepare.values import kind_of
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.series.inputs import series_input
from dbmine.tasks.task import Request

_LISTS = "_series_lists"


@dataclass(frozen=True)
class Input:
    steps: list[Step]
    keys: tuple[Column, ...]  # of SERIES
    time_at: Callable[[str], str]  # from SQL for a position
    join: str = ""  # what that needs, in a query with `_series`
    source: str = POINTS  # the step that a kernel reads
    columns: tuple[str, ...] = KERNEL_COLUMNS


def input_of(request: Request) -> Input:
    related = request.listed(Clause.RELATED_TO)
    if len(related) > 1 or kind_of(related[0]) != "vector":
        series = series_input(request)
        return Input(series.steps(), series.per, series.time_at, f"JOIN {GRIDS} USING (_series)")
    for part in (Clause.OVER, "step"):
        if part in request.find.clauses or (part == "step" and request.is_given("step")):
            word = part if isinstance(part, str) else part.value
            raise request.refuse(f"{related[0].name} is a list, which has its own order and takes no {word}.", part)
    keys = request.listed(Clause.PER) or (Column("series", "BIGINT", sql="_row"),)
    return Input(
        _list_steps(related[0], keys), keys, lambda position: f"{position} + 1", "", _LISTS, ("_series", "_list")
    )


def _list_steps(column: Column, keys: tuple[Column, ...]) -> list[Step]:
    names, is_keyed = listed(key.sql for key in keys), " AND ".join(f"{key.sql} IS NOT NULL" for key in keys)
    order = listed(["_group ASC", *(f"{key.sql} ASC" for key in keys)])
    numbered = sql(
        """
        SELECT (row_number() OVER (ORDER BY {order}) - 1)::INTEGER AS _series, _group, {names},
               {list}::DOUBLE[] AS _list
        FROM {rows}
        WHERE {is_keyed} AND len({list}) > 0
        """,
        order=order,
        names=names,
        list=column.sql,
        rows=ROWS,
        is_keyed=is_keyed,
    )
    report = sql(
        """
        (SELECT true, {twice} || concat_ws(', ', {names}) || '. Leave out PER to number the rows instead.'
         FROM {series} GROUP BY _group, {names} HAVING count(*) > 1 ORDER BY {order} LIMIT 1)
        UNION ALL
        SELECT false, format('Rows in no series, for a NULL in PER or an empty list: {{:,}}.', count(*))
        FROM {rows} WHERE ({is_keyed} AND len({list}) > 0) IS NOT TRUE HAVING count(*) > 0
        """,
        twice=literal("Each list is a series, and two have the key "),
        names=names,
        order=order,
        series=SERIES,
        rows=ROWS,
        is_keyed=is_keyed,
        list=column.sql,
    )
    # Joins with the keys are many times slower while the lists are beside them.
    keyed = Sql(SERIES, f"SELECT * EXCLUDE (_list) FROM {_LISTS}")
    return [Sql(_LISTS, numbered), keyed, Check("_series_report", report)]
