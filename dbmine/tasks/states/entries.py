"""The input as what was seen, in which sequence, and when."""

from dataclasses import dataclass, replace

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type, elements, is_moment, is_number, present
from dbmine.quoting import listed, literal
from dbmine.tasks.task import Request

ENTRIES = "_entries"  # _group, _row, the keys, moment, and the values
_OTHER_ORDERS = ("TIME", "INTERVAL", "ENUM", '"NULL"')


@dataclass(frozen=True)
class Entries:
    steps: tuple[Step, ...]
    keys: tuple[str, ...]  # tell the sequences apart, and begin with `_group`
    values: tuple[Column, ...]  # with the type of a list's elements
    are_lists: bool  # each row is a sequence, and `moment` is the place in its list
    has_ends: bool


def entries_of(request: Request) -> Entries:
    related, per, over = request.listed(Clause.RELATED_TO), request.listed(Clause.PER), request.single(Clause.OVER)
    _check(request)
    inner = element_type(related[0].type)
    values = tuple(replace(each, type=inner or each.type, sql=f"value{at}") for at, each in enumerate(related))
    if over:
        placing = {f"key{at}": present(each.sql, each.type) for at, each in enumerate(per)}
        keys = tuple(placing)
        placing["moment"] = present(over.sql, over.type)
        seen = [elements(each.sql) if inner else each.sql for each in related]
    else:
        keys, placing = ("_row",), {"moment": f"generate_subscripts({related[0].sql}, 1)"}
        seen = [f"unnest({related[0].sql})"]
    spread = placing | {each.sql: value for each, value in zip(values, seen, strict=True)}
    is_placed = " AND ".join(f"{value} IS NOT NULL" for value in placing.values()) if over else "true"
    rows = f"SELECT _group, _row, {listed(f'{value} AS {column}' for column, value in spread.items())} FROM {ROWS}"
    cleaned = listed(f"{present(each.sql, each.type)} AS {each.sql}" for each in values)
    steps: list[Step] = [Sql(ENTRIES, f"SELECT * REPLACE ({cleaned}) FROM ({rows} WHERE {is_placed})")]
    if over:
        message = f"Left out for a NULL in {'PER or ' * bool(per)}OVER: {{rows}}."
        steps.append(counting("_unplaced", message, f"FROM {ROWS} WHERE NOT ({is_placed})"))
    ends = request.settings["ends"]
    return Entries(tuple(steps), ("_group", *keys), values, not over, bool(per or not over) if ends is None else ends)


def counting(step: str, message: str, source: str, noun: str = "row") -> Check:
    """A notice in which `{rows}` is the number of rows that `source` has, if it has any."""
    before, after = map(literal, message.rsplit("{rows}", 1))
    number = f"format('{{:,}} {noun}', count(*)) || CASE WHEN count(*) > 1 THEN 's' ELSE '' END"
    return Check(step, f"SELECT false, {before} || {number} || {after} {source} HAVING count(*) > 0")


def _check(request: Request) -> None:
    related, over = request.listed(Clause.RELATED_TO), request.single(Clause.OVER)
    lists = [each for each in related if element_type(each.type)]
    if len(related) > 1 and (lists or request.algorithm == "markov"):
        names = listed(each.name for each in related[:5])
        fault = f"{lists[0].name} is a list, and must stand alone" if lists else "A Markov chain is of one column"
        raise request.refuse(f"{fault}. Say which of {names} with RELATED TO.", Clause.RELATED_TO)
    if not over and (not lists or request.listed(Clause.PER)):
        raise request.refuse("STATES needs OVER, to say in which order the rows come.", Clause.PER)
    if over and not (is_number(over.type) or is_moment(over.type) or over.type.startswith(_OTHER_ORDERS)):
        raise request.refuse(f"OVER needs a time or a number, and {over.name} is {over.type}. Cast it.", Clause.OVER)
