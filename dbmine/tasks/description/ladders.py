"""Each attribute's ladder of ever more general values: from a stored hierarchy, the calendar, or ranges of numbers.

The rows are grouped once, by a base value that is as general as the attribute is sure to become. A ladder is a list of
texts made from that. Above its last rung an attribute is left out.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dbmine.catalog.hierarchies import Hierarchy
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.quoting import let, listed, sql

_WIDER = 4  # rungs of ranges above the first that fits the threshold
_WIDEST = 616  # the step of 1e308


@dataclass(frozen=True)
class Ladder:
    base: str  # over a row, with `few`: whether the first rows have no more values than the threshold
    rungs: str  # over the base, as the column. With an `extent`, it is what `range_rungs` makes them from
    join: str = ""  # that the rungs read
    too_fine: str = "0"  # how many of the lowest rungs have too many values, though the cells may not show it
    tried: dict[str, str] = field(default_factory=dict)  # values over a row, if not the column, by their `few` names
    extremes: dict[str, str] = field(default_factory=dict)  # aggregates over the rows, or over each part of them
    pool: str = ""  # over the join. Unless the values are few, one of them stands for all that are equal in this
    extent: str = ""  # of a number: an aggregate over `extremes`, from which `scales` makes its `scale_` and `width_`


def ladder_of(column: Column, hierarchy: Hierarchy | None, threshold: int, drills: int, climbs: bool) -> Ladder:
    """`drills` is how many rungs below the fitting one are wanted, and `climbs` whether any above it are."""
    own, few = column.sql, f"few_{column.sql}"
    if hierarchy:
        members, levels = f"members_{own}", len(hierarchy.levels)
        rungs = (
            f"[{own}::VARCHAR] || coalesce({members}.path, list_resize([]::VARCHAR[], {levels - 1}, {own}::VARCHAR))"
        )
        join = f"LEFT JOIN _{members} {members} ON {hierarchy.match(own, members)}"
        if drills or not hierarchy.has_ranges:
            return Ladder(own, rungs, join)
        are_many = f"NOT {few} OR (SELECT count(DISTINCT {own}) FROM _bases) > {threshold}"
        return Ladder(own, rungs, join, f"({are_many})::INTEGER", pool=f"{members}.path")
    if types.is_moment(column.type):
        year = f"year({own})"
        units = [
            f"{own}::VARCHAR",
            f"strftime({own}, '%Y-%m')",
            f"{year} || '-Q' || quarter({own})",
            f"{year}::VARCHAR",
            f"{year} // 10 * 10 || 's'",
        ]
        tried = {f"{few}_{unit}": f"date_trunc('{unit}', {own})::DATE" for unit in ("month", "quarter")}
        tried = {few: f"{own}::DATE", **tried}
        fitting = " ".join(f"WHEN {name} THEN {value}" for name, value in tried.items())
        rungs = listed(
            f"CASE WHEN {'true' if drills else name} THEN coalesce({each}, {units[0]}) END"
            for each, name in zip(units, [*tried, "true", "true"], strict=True)
        )
        return Ladder(
            tried[few] if drills else f"CASE {fitting} ELSE coalesce(make_date({year}, 1, 1), {own}::DATE) END",
            f"[{rungs}]",
            too_fine="0" if drills else " + ".join(f"(NOT {name})::INTEGER" for name in tried),
            tried=tried,
        )
    if types.is_number(column.type) and not is_named_as_id(column.name):
        return _ranges(column, drills, climbs)
    return Ladder(
        own if drills else f"CASE WHEN {few} THEN {own} END",
        f"[{own}::VARCHAR]",
        too_fine="0" if drills else f"(NOT {few})::INTEGER",
    )


def _ranges(column: Column, drills: int, climbs: bool) -> Ladder:
    own, few, is_whole = column.sql, f"few_{column.sql}", types.is_whole(column.type)
    error = f"{2**-52 if is_whole else 2**-24 if column.type == 'FLOAT' else 2**-51!r}::DOUBLE"
    start = f"{_index(f'{own}::DOUBLE', f'width_{own}', error)} * width_{own}"
    if is_whole:  # a DOUBLE would not tell large values apart
        base = f"CASE WHEN {few} THEN {own} ELSE coalesce(try_cast({start} AS {column.type}), {own}) END"
        exact = f"{own}::VARCHAR"
    else:
        base = f"CASE WHEN {few} THEN {own}::DOUBLE ELSE {start} END"
        exact = f"printf('%.{7 if column.type == 'FLOAT' else 15}g', {own} + 0)"
    finite = f" FILTER (isfinite({own}))" * types.is_float(column.type)
    extremes = {f"{function}_{own}": f"({function}({own}){finite})::DOUBLE" for function in ("min", "max")}
    wider = str(_WIDER * climbs)
    if finite and not climbs:  # infinities can make the first ranges too many
        extremes[f"finite_{own}"] = f"bool_and(isfinite({own}))"
        wider = f"if(bool_and(finite_{own}), 0, {_WIDER})"
    cell = _struct(value=f"{own}::DOUBLE", exact=exact, scale=f"scale_{own}", form=f"'%.{15 + is_whole}g'")
    extent = _struct(
        low=f"min(min_{own})",
        high=f"max(max_{own})",
        grain=1e-6 if column.type == "FLOAT" else 1e-13,
        lowest=0 if is_whole else -600,
        error=error,
        drills=drills,
        wider=wider,
    )
    return Ladder(base, cell, too_fine=f"(NOT {few})::INTEGER", extremes=extremes, extent=extent)


def scales(extents: Iterable[str], threshold: int) -> str:
    """A list, by the narrowest ranges that fit the threshold and whose bounds can be told apart in print.

    Their width is 1, 2 or 5 times a power of ten. Each range must lie in one of the next, so the other widths go 1, 2,
    10, 20 or else 1, 5, 10, 50. Step 0 is 1. One lambda serves all numbers, as each takes DuckDB milliseconds to bind.
    """
    grain = "greatest(abs(_e.low), abs(_e.high)) * _e.grain"
    spread = f"least(greatest(_e.high / {threshold} - _e.low / {threshold}, {grain}, 1e-290), 2e307)"
    power = f"greatest(floor(log10({spread}))::BIGINT, _e.lowest // 2)"
    tried = _struct(step="2 * (_power + _turn // 3) + sign(_turn % 3)", odd="[2, 2, 5][1 + _turn % 3]")
    high, low = (_index(f"_e.{end}", _width("_scale.odd", "_scale.step"), "_e.error") for end in ("high", "low"))
    fits = f"_scale.step <= {_WIDEST} AND {high} - {low} < {threshold}"
    fitting = f"list_filter(list_transform(range(9), lambda _turn: {tried}), lambda _scale: {fits})[1]"
    first = let("_power", power, f"coalesce({fitting}, {_struct(step='2 * _power + 2', odd=2)})")
    step = "greatest(_first.step - _e.drills, _e.lowest)"
    last, width = f"least({step} + _e.drills + _e.wider, {_WIDEST})", _width("_first.odd", step)
    scale = _struct(step=step, last=last, odd="_first.odd", width=width, lowest="_e.lowest", error="_e.error")
    return f"list_transform([{listed(extents)}], lambda _e: {let('_first', first, scale)})"


def range_rungs(cells: Iterable[str]) -> str:
    """A list of each number's rungs."""
    width = _width("_c.scale.odd", "_step")
    index = _index("_c.value", width, "_c.scale.error")
    return sql(
        """
        list_transform([{cells}], lambda _c: [_c.exact] || list_transform(
            list_transform(range(_c.scale.step, _c.scale.last + 1), lambda _step: {span}),
            lambda _span: CASE WHEN NOT isfinite(_c.value) THEN _c.exact WHEN _span.is_single THEN {begin}
                               ELSE '[' || {begin} || ', ' || {end} || ')' END
        ))
        """,
        cells=listed(cells),
        span=_struct(width=width, index=index, is_single="_step = _c.scale.lowest"),
        begin="printf(_c.form, _span.index * _span.width + 0)",
        end="printf(_c.form, (_span.index + 1) * _span.width + 0)",
    )


def _struct(**fields: object) -> str:
    return "{" + listed(f"'{name}': {value}" for name, value in fields.items()) + "}"


def _width(odd: str, step: str) -> str:
    return f"(pow(10, floor({step} / 2e0)) * pow({odd}, abs({step}) % 2))"


def _index(value: str, width: str, error: str) -> str:
    """A value is raised by its rounding error, or 0.3 would lie below 3 * 0.1."""
    return f"floor({value} / {width} * (1 + sign({value}) * {error}))"
