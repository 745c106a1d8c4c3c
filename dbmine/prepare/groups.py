"""FOR EACH: one pass over the input gives every row the number of its group."""

from collections.abc import Sequence

from dbmine.plan import Column, Sql
from dbmine.quoting import listed, literal, sql

ROWS = "_rows"
GROUPS = "_groups"


def grouped_rows(
    query: str, width: int, used: Sequence[Column], each: Sequence[Column], is_numbered: bool
) -> list[Sql]:
    """Steps from the input query, of `width` columns, to ROWS. NULL makes a group like any other value."""
    source = by_place(query, width)
    columns = listed([*dict.fromkeys(column.sql for column in used), *["row_number() OVER () AS _row"] * is_numbered])
    if not each:
        return [Sql(ROWS, f"SELECT 0 AS _group, {columns} {source}")]
    groups = sql(
        """
        SELECT (row_number() OVER (ORDER BY {order}) - 1)::INTEGER AS _group, {name} AS _name, *
        FROM (SELECT DISTINCT {keys} FROM _input)
        """,
        order=listed(f"{column.sql} ASC NULLS LAST" for column in each),
        name=group_name(each),
        keys=listed(column.sql for column in each),
    )
    same = " AND ".join(f"i.{column.sql} IS NOT DISTINCT FROM g.{column.sql}" for column in each)
    return [
        Sql("_input", f"SELECT {columns} {source}"),
        Sql(GROUPS, groups),
        Sql(ROWS, f"SELECT g._group, i.* FROM _input i JOIN {GROUPS} g ON {same}"),
    ]


def by_place(query: str, width: int) -> str:
    """The query with its columns called c0, c1 and so on, so that no name can clash."""
    return f"FROM (\n{query}\n) input({listed(f'c{index}' for index in range(width))})"


def group_name(each: Sequence[Column]) -> str:
    """SQL for it, such as Country = France."""
    names = listed(f"{literal(column.name + ' = ')} || {_shown(column)}" for column in each)
    return f"concat_ws(', ', {names})"


def _shown(column: Column) -> str:
    """Text is quoted where two groups could have one name otherwise."""
    text = f"{column.sql}::VARCHAR"
    quoted = f"'''' || replace({text}, '''', '''''') || ''''"
    return f"CASE WHEN regexp_matches({text}, '^NULL$|^''| = ') THEN {quoted} ELSE coalesce({text}, 'NULL') END"
