"""The events of a statement, whether they are rows of a log or the members of a list."""

from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.plan import Column, Sql
from dbmine.prepare.baskets import Baskets, item_baskets
from dbmine.prepare.events import POSITION, Clock, is_longer
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type, elements, present
from dbmine.quoting import listed, literal
from dbmine.tasks.task import Request

LIMITS = {"min_gap": "earliest", "max_gap": "latest", "window": "deadlines"}  # each setting's column for the kernel


def clock_of(request: Request) -> Clock:
    over, per, related = request.single(Clause.OVER), request.listed(Clause.PER), request.listed(Clause.RELATED_TO)
    if not over and (per or len(related) > 1 or not element_type(related[0].type)):
        raise request.refuse(
            "Sequences need an order: write RELATED TO item PER sequence OVER time, or RELATED TO one list.",
            Clause.PER if per else Clause.RELATED_TO,
        )
    if over and not per:
        raise request.refuse("Patterns are counted in sequences. Say whose each row is with PER.", Clause.OVER)
    clock = Clock(over or POSITION)
    if not clock.is_valid:
        message = f"OVER needs a time or a number, and {clock.column.name} is {clock.column.type}. Cast it."
        raise request.refuse(message, Clause.OVER)
    for setting in (each for each in LIMITS if request.is_given(each) and not clock.takes(request.settings[each])):
        form = "an INTERVAL, such as INTERVAL 5 MINUTE" if clock.is_temporal else "a number"
        raise request.refuse(f"As {clock.column.name} is {clock.column.type}, {setting} must be {form}.", setting)
    for most in ("max_gap", "window"):
        least, limit = request.settings["min_gap"], request.settings[most]
        if least is not None and limit is not None and is_longer(least, limit):
            raise request.refuse(f"min_gap is above {most}, so no event could follow another. Lower it.", "min_gap")
    return clock


def times_of(request: Request, clock: Clock) -> dict[str, str]:
    """The kernel's columns of times."""
    given = {column: request.settings[setting] for setting, column in LIMITS.items() if request.is_given(setting)}
    return {"time": clock.time} | {column: clock.after(each, column == "earliest") for column, each in given.items()}


def events_of(request: Request, clock: Clock) -> Baskets:
    """Each basket is a sequence, and its rows have their times."""
    related, per, label = (
        request.listed(Clause.RELATED_TO),
        request.listed(Clause.PER),
        request.single(Clause.LABELED_BY),
    )
    item, rows, times = related[0], ROWS, times_of(request, clock)
    if label and (len(related) > 1 or element_type(item.type)):
        raise request.refuse("LABELED BY needs one item in each row.", Clause.LABELED_BY)
    if len(related) > 1:
        items = f"flatten([{listed(map(_as_items, related))}])"
        item, rows = (
            replace(item, type="VARCHAR[]", is_collated=False),
            f"(SELECT * REPLACE ({items} AS {item.sql}) FROM {ROWS})",
        )
    elif clock.column is POSITION:
        places = f"unnest(generate_series(1, greatest(len({item.sql}), 1))) AS {POSITION.sql}"
        numbered = f"SELECT *, row_number() OVER () AS _sequence FROM {ROWS}"
        rows = f"(SELECT _group, _sequence, {places}, {elements(item.sql)} AS {item.sql} FROM ({numbered}))"
        item, per = replace(item, type=str(element_type(item.type))), (Column("", "BIGINT", sql="_sequence"),)
    timed = Sql("_timed", f"SELECT *, {listed(f'{value} AS {column}' for column, value in times.items())} FROM {rows}")
    baskets = item_baskets(item, per, None, label, (), False, timed.name, carried=tuple(times))
    return replace(baskets, steps=(timed, *baskets.steps))


def _as_items(column: Column) -> str:
    """Of several attributes, each value is an item with its attribute's name."""
    element = element_type(column.type)
    item = f"{literal(column.name + '=')} || {present('own', element or column.type)}::VARCHAR"
    return f"list_transform({column.sql if element else f'[{column.sql}]'}, lambda own: {item})"
