"""A description's rows, grouped once into `_cells`, which has each attribute's ladder in the list `ladders`.

Only `_surveyed` and `_bases` read the rows, and a cell may come several times: once from each part of them.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from dbmine.catalog.hierarchies import Hierarchy
from dbmine.language.syntax import Clause
from dbmine.plan import Column, Sql, Step, Tally
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, sql
from dbmine.tasks.description.aggregates import Part, added_up
from dbmine.tasks.description.ladders import Ladder, ladder_of, range_rungs, scales
from dbmine.tasks.hierarchies import strays
from dbmine.tasks.task import Request

_FIRST_ROWS = 2000


def cell_steps(
    request: Request,
    hierarchies: Mapping[Column, Hierarchy],
    shifts: Sequence[Sequence[int]],
    classes: Sequence[str],
    class_value: str,
    parts: Sequence[Part],
) -> list[Step]:
    columns, threshold = request.listed(Clause.RELATED_TO), request.settings["attribute"]
    relation = request.settings["relation"]
    ladders = {
        each: ladder_of(each, hierarchies.get(each), threshold, _drills(shift), bool(shift or relation))
        for each, shift in zip(columns, shifts, strict=True)
    }
    members = f" WHERE {' OR '.join(classes)}" * _leaves_rows_out(request)
    keys = ["_group", *classes, *(f"{ladder.base} AS {each.sql}" for each, ladder in ladders.items())]
    totals = ["count(*) AS size", *(f"{part.function}({part.column.sql}) AS part{at}" for at, part in enumerate(parts))]
    numbers = [ladder for ladder in ladders.values() if ladder.extent]
    rungs = (f"ranges[{numbers.index(each) + 1}]" if each.extent else each.rungs for each in ladders.values())
    cells = sql(
        """
        SELECT _group, {class_value} AS class, size{parts}, [{rungs}] AS ladders, [{too_fine}] AS too_fine
        FROM (SELECT *{ranges} FROM _bases CROSS JOIN _start) {joins}
        """,
        class_value=class_value,
        parts="".join(f", part{at}" for at in range(len(parts))),
        rungs=listed(rungs),
        ranges=f", {range_rungs(each.rungs for each in numbers)} AS ranges" * bool(numbers),
        too_fine=listed(ladder.too_fine for ladder in ladders.values()),
        joins=" ".join(ladder.join for ladder in ladders.values()),
    )
    places = listed(map(str, range(1, len(keys) + 1)))
    bases = f"SELECT {listed(keys + totals)}\nFROM {ROWS} CROSS JOIN _start{members}\nGROUP BY {places}"
    return [
        *_survey_steps(ladders, f"FROM {ROWS}{members}", threshold),
        *(Sql(f"_members_{each.sql}", hierarchy.members) for each, hierarchy in hierarchies.items()),
        Tally("_bases", _pooled(bases, ladders, classes, parts)),
        *(strays(each, hierarchy, bases_of(each)) for each, hierarchy in hierarchies.items()),
        Sql("_cells", cells),
    ]


def bases_of(column: Column) -> str:
    return f"SELECT {column.sql} AS v FROM _bases"


def _drills(shifts: Sequence[int]) -> int:
    """How far below its first rung an attribute can be, given that a ROLL UP at the top does nothing."""
    return -min(accumulate(reversed(shifts), initial=0))


def _survey_steps(ladders: Mapping[Column, Ladder], rows: str, threshold: int) -> list[Sql]:
    """Up to `_start`, the one row that steers the grouping.

    Each count(DISTINCT) has a hash table of its own, which is too much for hundreds of columns. Collations need it.
    """
    seen, verdicts = [], []
    for each, ladder in ladders.items():
        for name, value in (ladder.tried or {f"few_{each.sql}": each.sql}).items():
            own, merged = (
                (f"count(DISTINCT {value})", f"max({name})")
                if each.is_collated
                else (f"list_distinct(list({value}))[:{threshold + 1}]", f"list_unique(flatten(list({name})))")
            )
            seen.append(f"{own} AS {name}")
            verdicts.append(f"{merged} <= {threshold} AS {name}")
    extremes = [f"{value} AS {name}" for ladder in ladders.values() for name, value in ladder.extremes.items()]
    extents = {each.sql: ladder.extent for each, ladder in ladders.items() if ladder.extent}
    verdicts += [f"{scales(extents.values(), threshold)} AS scales"] * bool(extents)
    each_scale = "".join(
        f", scales[{at}] AS scale_{own}, scales[{at}].width AS width_{own}" for at, own in enumerate(extents, 1)
    )
    surveyed = f"FROM (SELECT {listed(seen)} FROM ({rows} LIMIT {_FIRST_ROWS}))"
    return [
        Tally("_surveyed", surveyed + f", (SELECT {listed(extremes)} {rows})" * bool(extremes)),
        Sql("_start", f"SELECT *{each_scale} FROM (SELECT {listed(verdicts)} FROM _surveyed)"),
    ]


def _pooled(bases: str, ladders: Mapping[Column, Ladder], classes: Sequence[str], parts: Sequence[Part]) -> str:
    """A hierarchy's ranges may hold as many values as there are rows. Its join is slow, so grouping comes first."""
    pools = {each.sql: ladder for each, ladder in ladders.items() if ladder.pool}
    if not pools:
        return bases
    keys = ["_group", *classes, *(each.sql for each in ladders if each.sql not in pools)]
    return sql(
        """
        SELECT {keys}, {pooled}, sum(size)::BIGINT AS size{parts}
        FROM ({bases}) CROSS JOIN _start {joins}
        GROUP BY {keys}, {pools}
        """,
        keys=listed(keys),
        pooled=listed(f"min({own}) AS {own}" for own in pools),
        parts=added_up(parts),
        bases=bases,
        joins=" ".join(ladder.join for ladder in pools.values()),
        pools=listed(
            f"{ladder.pool}, CASE WHEN few_{own} OR {ladder.pool} IS NULL THEN {own} END"
            for own, ladder in pools.items()
        ),
    )


def _leaves_rows_out(request: Request) -> bool:
    return bool(request.find.classes) and all(condition for _, condition in request.find.classes)
