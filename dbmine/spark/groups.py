"""FOR EACH on Spark: a group's rows meet on one executor, which runs the ordinary plan on them in DuckDB."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from dbmine.errors import Error, counted
from dbmine.kernels import arrow
from dbmine.plan import Column, Kernel, Plan, Sql
from dbmine.prepare.groups import group_name
from dbmine.quoting import listed
from dbmine.runners import stepwise
from dbmine.runners.client import Client, Relation
from dbmine.spark.cluster import worked
from dbmine.spark.executor import PART, Carried, Room, Shape, client_in
from dbmine.spark.frames import ASCENDING, ending_of, spread_frame
from dbmine.spark.placement import Placement
from dbmine.spark.rows import pieces
from dbmine.spark.sending import Luggage
from dbmine.spark.source import Source
from dbmine.spark.steps import is_users, placed

_MOST_NOTICES = 20


@dataclass(frozen=True)
class _Each:
    """Gives the tables of each group's result, and pairs of a notice and its group."""

    room: Room
    plan: Plan
    shape: Shape
    tables: Mapping[str, Carried]
    keys: str  # SQL for a group's sort key
    name: str  # and for its name

    def __call__(self, _: int, tables: Iterator[pa.Table]) -> Iterator[Any]:
        if not (given := list(tables)):
            return
        client, rows = client_in(self.room), pa.concat_tables(given)
        relation = Carried(rows, self.shape).relation(client)
        codes = relation.select(self.keys).to_arrow_table()[0].combine_chunks().dictionary_encode()
        for number, own in arrow.dealt(rows, arrow.numbers(pa.chunked_array([codes.indices]), np.int32)):
            client.connection.execute("SET VARIABLE dbmine_group = ?", [codes.dictionary[number].as_py()]).complete()
            yield from self._mined(own, client)

    def _mined(self, rows: pa.Table, client: Client) -> Iterator[Any]:
        tables = {PART: Carried(rows, self.shape), **self.tables}
        relations = {step: table.relation(client) for step, table in tables.items()}
        steps = (*(Sql(step, relation.sql_query()) for step, relation in relations.items()), *self.plan.steps[1:])
        notices: list[str] = []
        try:
            listener = stepwise.Listener(notices.append, lambda *_: None)
            yield from pieces(stepwise.run(replace(self.plan, steps=steps), client, listener).to_arrow_table())
        except Error as failure:
            if (group := self._name(relations[PART])) not in failure.message:
                failure.message = f"In the group {group}: {failure.message}"
            raise
        yield from ((notice, self._name(relations[PART])) for notice in notices)

    def _name(self, rows: Relation) -> str:
        return str(rows.limit(1).select(self.name).fetchall()[0][0])


def for_each(
    plan: Plan, each: Sequence[Column], source: Source, client: Client, listener: stepwise.Listener
) -> DataFrame:
    """`each` has the columns of FOR EACH."""
    cluster, luggage, last = source.cluster, Luggage(client), plan.steps[-1]
    for step in plan.steps[1:]:
        if not isinstance(step, Kernel) and is_users(step):
            placed(step, step is last, plan.reads[step.name], Placement([{"_group"}]))
    assert isinstance(last, Sql)
    ending = ending_of(luggage.portable(last.query), plan.reads[last.name][0], client, is_grouped=True)
    ended = replace(plan, steps=(*plan.steps[:-1], Sql(last.name, ending.query)), ends_in_projection=False, notices=())
    unheard = stepwise.Listener(lambda _: None, lambda *_: None)
    stepwise.run(plan, client, unheard)  # with no rows: for its errors, in the user's words
    empty = stepwise.run(ended, client, unheard).to_arrow_table()[:0]
    for notice in plan.notices:
        listener.notice(notice)

    listener.progress("reading", None)
    rows = source.read()
    rows = rows.cut([column.sql for column in each], max(cluster.parts_for(rows.size), cluster.slots))
    steps = tuple(
        step if isinstance(step, Kernel) else replace(step, query=luggage.portable(step.query)) for step in ended.steps
    )
    keys = f"create_sort_key({listed(f'{column.sql}, {ASCENDING}' for column in each)})"
    work = _Each(cluster.room, replace(ended, steps=steps), source.shape, luggage.tables, keys, group_name(each))
    listener.progress("mining", None)
    frame, notices = spread_frame(cluster, worked(rows.rdd, work), empty, ending)
    for notice in _condensed(notices):
        listener.notice(notice)
    return frame


def _condensed(notices: list[tuple[str, str]]) -> Iterator[str]:
    """Groups that have the same notice share it."""
    counts, firsts = Counter(notice for notice, _ in sorted(notices)), dict(sorted(notices, reverse=True))
    for notice, count in counts.most_common(_MOST_NOTICES):
        others = f" and {count - 1:,} more" * (count > 1)
        yield notice if firsts[notice] in notice else f"In the group {firsts[notice]}{others}: {notice}"
    if len(counts) > _MOST_NOTICES:
        yield f"The groups have {counted(len(counts) - _MOST_NOTICES, 'more notice')}."
