"""Each attribute's ladder of ever more general values: from a stored hierarchy, the calendar, or ranges of numbers.

The rows are grouped once, by a base value that is as general as the attribute is sure to become. A ladder is a list of
texts made from that. Above its last rung an attribute is left out.
"""

from dataclasses import dataclass, field

from dbmine.catalog.hierarchies import Hierarchy
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.plan import Column
from dbmine.prepare import types
from dbmine.quoting import let, listed

_WIDER = 4  # rungs of ranges above the first that fits the threshold
_WIDEST = 616  # the step of 1e308


@dataclass(frozen=True)
class Ladder:
    surveys: dict[str, str]  # aggregates over `extremes` that the others read, by name
    base: str  # over a row, with `few`: whether the first rows have no more values than the threshold
    rungs: str  # over the base, as the column
    join: str = ""  # that the rungs read
    too_fine: str = "0"  # how many of the lowest rungs have too many values, though the cells may not show it
    tried: dict[str, str] = field(default_factory=dict)  # values over a row, if not the column, by their `few` names
    extremes: dict[str, str] = field(default_factory=dict)  # aggregates over the rows, or over each part of them
    pool: str = ""  # over the join. Unless the values are few, one of them stands for all that are equal in this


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
            return Ladder({}, own, rungs, join)
        are_many = f"NOT {few} OR (SELECT count(DISTINCT {own}) FROM _bases) > {threshold}"
        return Ladder({}, own, rungs, join, f"({are_many})::INTEGER", pool=f"{members}.path")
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
            {},
            tried[few] if drills else f"CASE {fitting} ELSE coalesce(make_date({year}, 1, 1), {own}::DATE) END",
            f"[{rungs}]",
            too_fine="0" if drills else " + ".join(f"(NOT {name})::INTEGER" for name in tried),
            tried=tried,
        )
    if types.is_number(column.type) and not is_named_as_id(column.name):
        return _ranges(column, threshold, drills, climbs)
    return Ladder(
        {},
        own if drills else f"CASE WHEN {few} THEN {own} END",
        f"[{own}::VARCHAR]",
        too_fine="0" if drills else f"(NOT {few})::INTEGER",
    )


def _ranges(column: Column, threshold: int, drills: int, climbs: bool) -> Ladder:
    """The first width that fits is 1, 2 or 5 times a power of ten.

    Each range must lie in one of the next, so the other widths go 1, 2, 10, 20 or else 1, 5, 10, 50. Step 0 is 1.
    """
    own, few, is_whole = column.sql, f"few_{column.sql}", types.is_whole(column.type)
    least = 0 if is_whole else -600
    first = _first_scale(column, threshold, least)
    surveys = {
        f"scale_{own}": first,
        f"width_{own}": let("_first", first, _width("_first", f"greatest(_first.step - {drills}, {least})")),
    }
    start = f"{_index(column, own, f'width_{own}')} * width_{own}"
    if is_whole:  # a DOUBLE would not tell large values apart
        base = f"CASE WHEN {few} THEN {own} ELSE coalesce(try_cast({start} AS {column.type}), {own}) END"
        exact = f"{own}::VARCHAR"
    else:
        base = f"CASE WHEN {few} THEN {own}::DOUBLE ELSE {start} END"
        exact = f"printf('%.{7 if column.type == 'FLOAT' else 15}g', {own} + 0)"
    width, finest = _width(f"scale_{own}", "_step"), f"greatest(scale_{own}.step - {drills}, {least})"
    begin, end = (
        f"printf('%.{15 + is_whole}g', ({_index(column, own, width)} + {more}) * {width} + 0)" for more in (0, 1)
    )
    label = (
        f"CASE WHEN NOT isfinite({own}::DOUBLE) THEN {exact} WHEN _step = {least} THEN {begin} "
        f"ELSE '[' || {begin} || ', ' || {end} || ')' END"
    )
    wider = _WIDER if climbs or not is_whole else 0  # infinities can make the first too many
    steps = f"range({finest}, least({finest} + {drills + wider}, {_WIDEST}) + 1)"
    rungs = f"[{exact}] || list_transform({steps}, lambda _step: {label})"
    finite = f" FILTER (isfinite({own}))" * types.is_float(column.type)
    extremes = {f"{function}_{own}": f"({function}({own}){finite})::DOUBLE" for function in ("min", "max")}
    return Ladder(surveys, base, rungs, too_fine=f"(NOT {few})::INTEGER", extremes=extremes)


def _first_scale(column: Column, threshold: int, least: int) -> str:
    """An aggregate for the narrowest ranges that fit the threshold, and whose bounds can be told apart in print."""
    low, high = (f"{function}({function}_{column.sql})" for function in ("min", "max"))
    grain = f"greatest(abs(_low), abs(_high)) * {1e-6 if column.type == 'FLOAT' else 1e-13}"
    spread = f"least(greatest(_high / {threshold} - _low / {threshold}, {grain}, 1e-290), 2e307)"
    power = f"greatest(floor(log10({spread}))::BIGINT, {least // 2})"
    scales = "{'step': 2 * (_power + _turn // 3) + sign(_turn % 3), 'odd': [2, 2, 5][1 + _turn % 3]}"
    width = _width("_scale", "_scale.step")
    fits = (
        f"_scale.step <= {_WIDEST} AND {_index(column, '_high', width)} - {_index(column, '_low', width)} < {threshold}"
    )
    fitting = f"list_filter(list_transform(range(9), lambda _turn: {scales}), lambda _scale: {fits})[1]"
    scale = f"coalesce({fitting}, {{'step': 2 * _power + 2, 'odd': 2}})"
    return let("_low", low, let("_high", high, let("_power", power, scale)))


def _width(scale: str, step: str) -> str:
    return f"(pow(10, floor({step} / 2e0)) * pow({scale}.odd, abs({step}) % 2))"


def _index(column: Column, value: str, width: str) -> str:
    """A value is raised by its rounding error, or 0.3 would lie below 3 * 0.1."""
    error = 2**-52 if types.is_whole(column.type) else 2**-24 if column.type == "FLOAT" else 2**-51
    return f"floor({value}::DOUBLE / {width} * (1 + sign({value}) * {error!r}::DOUBLE))"
