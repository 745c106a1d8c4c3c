"""Concept hierarchies as rows: each value or range, with its path of ever more general values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from dbmine.catalog.reading import Catalog, refuse_newer
from dbmine.catalog.tables import FORMAT, Place
from dbmine.errors import DataError, StatementError, did_you_mean
from dbmine.language.syntax import Member, ModelName, Span
from dbmine.quoting import listed, literal, sql

TABLES = {
    "hierarchies": "name VARCHAR, format INTEGER, levels VARCHAR[], has_ranges BOOLEAN, statement VARCHAR",
    "hierarchy_members": "hierarchy VARCHAR, value VARCHAR, low DOUBLE, high DOUBLE, level INTEGER, path VARCHAR[]",
}


@dataclass(frozen=True)
class Hierarchy:
    """A member is a `value`, or the numbers from `low` to below `high`. Its `path` is what it is above level 0."""

    place: Place
    levels: tuple[str, ...]  # their names, the finest first
    has_ranges: bool

    @property
    def members(self) -> str:
        return f"FROM {self.place.schema}.hierarchy_members WHERE hierarchy = {literal(self.place.model)}"

    def match(self, value: str, member: str) -> str:
        """SQL for whether a value is a member."""
        same = f"{member}.value = {_spelling(value)}"
        number = f"try_cast({value}::VARCHAR AS DOUBLE)"
        return f"({same} OR {number} >= {member}.low AND {number} < {member}.high)" if self.has_ranges else same


def _spelling(value: str) -> str:
    """SQL for a value as a member's text. A number is the same whatever zeros its type puts at the end."""
    plain = rf"regexp_replace({value}::VARCHAR, '\.0+$|(\.\d*[1-9])0+$', '\1')"
    is_fraction = f"regexp_full_match(typeof({value}), 'FLOAT|DOUBLE|DECIMAL.*')"
    return f"CASE WHEN {is_fraction} THEN {plain} ELSE trim({value}::VARCHAR) END"


def find_hierarchy(catalog: Catalog, name: ModelName) -> Hierarchy | None:
    place = catalog.place(name)
    for header in catalog.headers(place, "hierarchies"):
        if header["name"].lower() == name.name.lower():
            refuse_newer(header["format"], f"hierarchy {name.name}", name.position)
            return Hierarchy(Place(place.database, header["name"]), tuple(header["levels"]), header["has_ranges"])
    return None


def open_hierarchy(catalog: Catalog, name: ModelName) -> Hierarchy:
    if found := find_hierarchy(catalog, name):
        return found
    names = (each["name"] for each in catalog.headers(catalog.place(name), "hierarchies"))
    advice = did_you_mean(name.name, names) or " SHOW HIERARCHIES lists them."
    raise StatementError(f"There is no hierarchy {name.name}.{advice}", name.position)


def dropping(hierarchy: Hierarchy) -> list[str]:
    place = hierarchy.place
    return [
        f"DELETE {hierarchy.members}",
        f"DELETE FROM {place.schema}.hierarchies WHERE name = {literal(place.model)}",
    ]


def storing(hierarchy: Hierarchy, statement: str, members: str) -> Iterator[str]:
    """`members` is a query for the columns after `hierarchy`."""
    schema, name = hierarchy.place.schema, literal(hierarchy.place.model)
    yield f"CREATE SCHEMA IF NOT EXISTS {schema}"
    yield from (f"CREATE TABLE IF NOT EXISTS {schema}.{table} ({columns})" for table, columns in TABLES.items())
    header = (
        f"{name}, {FORMAT}, [{listed(map(literal, hierarchy.levels))}], {hierarchy.has_ranges}, {literal(statement)}"
    )
    yield f"INSERT INTO {schema}.hierarchies VALUES ({header})"
    yield f"INSERT INTO {schema}.hierarchy_members SELECT {name}, * FROM ({members})"


def paths_of_table(query: str, levels: int) -> str:
    """A query for the different paths. Where a level is NULL, the one below it stands."""
    names = [f"c{level}" for level in range(levels)]
    cleaned = [f"nullif({_spelling(each)}, '')" for each in names]
    filled = listed(f"coalesce({listed(reversed(cleaned[: level + 1]))})" for level in range(levels))
    return f"SELECT DISTINCT [{filled}] AS chain FROM ({query}) rows({listed(names)})"


def two_parents(paths: str, levels: int) -> str:
    """A query for a level, a value on it, and its parents, if it has several."""
    return sql(
        """
        SELECT level, chain[level], list(DISTINCT chain[level + 1] ORDER BY chain[level + 1] ASC) AS parents
        FROM ({paths}), range(1, {levels}) levels(level)
        WHERE chain[level] IS NOT NULL
        GROUP BY ALL HAVING len(parents) > 1
        ORDER BY 1 ASC, 2 ASC LIMIT 1
        """,
        paths=paths,
        levels=levels,
    )


def members_of_table(paths: str, levels: int) -> str:
    """A value that is on several levels is a member by its lowest. Each level has its own names, so none can cycle."""
    return sql(
        """
        SELECT chain[level + 1] AS value, NULL, NULL, min(level),
               arg_min(list_transform(range(1, {levels}), lambda above: chain[greatest(above, level) + 1]), level)
        FROM ({paths}), range({levels}) levels(level)
        WHERE value IS NOT NULL
        GROUP BY value
        """,
        paths=paths,
        levels=levels,
    )


def members_of_sets(members: Sequence[Member]) -> tuple[str, int]:
    """A query for them, and the number of levels. A short path stays at its top."""
    parents: dict[str | Span, str] = {}
    for child, parent, position in members:
        if parents.setdefault(child, parent) != parent:
            raise DataError(f"{_shown(child)} has two parents, '{parents[child]}' and '{parent}'.", position)
    parents = _without_overlaps(parents)
    chains = {child: _chain(child, parents) for child in (*parents, *parents.values())}
    heights = dict.fromkeys(chains, 0)
    for chain in sorted(chains.values(), key=len, reverse=True):
        for child, parent in pairwise(chain):
            heights[parent] = max(heights[parent], heights[child] + 1)
    levels, highs, rows = max(heights.values()) + 1, _highs(parents), []
    for child, chain in chains.items():
        if span := _range_of(child, highs):
            if parents.get(child, parents[span]) != parents[span]:
                both = f"'{parents[child]}' and '{parents[span]}'"
                raise DataError(f"{child} is in {_shown(span)} too, and so has two parents, {both}.")
            continue  # a value must match one member only
        path = [next((each for each in chain if heights[each] >= level), chain[-1]) for level in range(1, levels)]
        own = (
            f"NULL, '{child.low!r}', '{highs[child]!r}'" if isinstance(child, Span) else f"{literal(child)}, NULL, NULL"
        )
        rows.append(f"({own}, {heights[child]}, [{listed(map(literal, path))}])")
    return f"VALUES {listed(rows)}", levels


def _chain(child: str | Span, parents: dict[str | Span, str]) -> list[Any]:
    chain = [child]
    while chain[-1] in parents:
        if (parent := parents[chain[-1]]) in chain:
            raise DataError(
                f"The hierarchy has a cycle: {' < '.join(map(_shown, [*chain[chain.index(parent) :], parent]))}."
            )
        chain.append(parent)
    return chain


def _without_overlaps(parents: dict[str | Span, str]) -> dict[str | Span, str]:
    """Ranges that overlap become one, if they have the same parent."""
    spans: list[tuple[Span, str]] = []
    for upper in sorted(child for child in parents if isinstance(child, Span)):
        if not spans or upper.low > spans[-1][0].high:
            spans.append((upper, parents[upper]))
            continue
        lower, parent = spans.pop()
        if parent != parents[upper]:
            shared = f"{upper.low:.15g} is in both {_shown(lower)} and {_shown(upper)}"
            raise DataError(f"{shared}, and so has two parents, '{parent}' and '{parents[upper]}'.")
        spans.append((Span(lower.low, max(lower.high, upper.high)), parent))
    return dict([*((child, parent) for child, parent in parents.items() if isinstance(child, str)), *spans])


def _highs(parents: dict[str | Span, str]) -> dict[Span, float]:
    """Where each range stops. One of whole numbers reaches up to a next that begins 1 higher, so 29.5 is in {0..29}."""
    spans = sorted(child for child in parents if isinstance(child, Span))
    highs = {span: math.nextafter(span.high, math.inf) for span in spans}
    for lower, upper in pairwise(spans):
        if upper.low == lower.high + 1 and upper.low.is_integer():
            highs[lower] = upper.low
    return highs


def _range_of(child: str | Span, highs: dict[Span, float]) -> Span | None:
    """The range that a value lies in."""
    try:
        number = float(child) if isinstance(child, str) else math.nan
    except ValueError:
        return None
    return next((span for span, high in highs.items() if span.low <= number < high), None)


def _shown(child: str | Span) -> str:
    return f"{{{child.low:.15g}..{child.high:.15g}}}" if isinstance(child, Span) else f"'{child}'"
