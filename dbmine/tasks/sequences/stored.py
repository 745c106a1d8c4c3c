"""What a model of sequential rules keeps besides its rules: how new rows make sequences, and the limits on time."""

from dbmine.language.syntax import Clause
from dbmine.plan import Column, Sql
from dbmine.prepare.events import POSITION, Clock
from dbmine.prepare.types import element_type
from dbmine.tasks.sequences.inputs import times_of
from dbmine.tasks.sources import rule_columns, source_of, sources_of
from dbmine.tasks.task import Request

_WAYS_OUT = {
    Clause.FOR_EACH: "Make a model for each group with WHERE.",
}


def columns_step(request: Request, clock: Clock) -> Sql:
    """A `limit` is SQL over the `time`, by the name `_at`."""
    for clause, way_out in _WAYS_OUT.items():
        if clause in request.find.clauses:
            raise request.refuse(f"A model of sequential rules takes no {clause.value}. {way_out}", clause)
    item, *others = request.listed(Clause.RELATED_TO)
    if others:
        raise request.refuse("A model of sequential rules predicts one column of items.", Clause.RELATED_TO)
    rows = [
        ("key", at, key.name, source_of(request, Clause.PER, key).sql, key.type)
        for at, key in enumerate(request.listed(Clause.PER))
    ]
    rows.append(("item", 0, "item" if element_type(item.type) else item.name, sources_of(request)[item].sql, item.type))
    if clock.column is not POSITION:
        source = source_of(request, Clause.OVER, clock.column).sql
        rows.append(("time", 0, clock.column.name, source, clock.column.type))
    times = times_of(request, Clock(Column("", clock.column.type, sql="_at")))
    rows += [("limit", at, name, source, "") for at, (name, source) in enumerate(times.items())]
    return rule_columns(request, rows)
