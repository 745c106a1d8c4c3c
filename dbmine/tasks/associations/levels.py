"""Rules over the levels of a hierarchy (Srikant and Agrawal 1995; Han and Fu 1995).

Each basket gets its items' ancestors. What is found is then sifted: no set has an item with its own ancestor, a lower
level may have a lower support, and a rule can go if a more general one predicts it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dbmine.catalog.hierarchies import Hierarchy
from dbmine.language.syntax import Clause
from dbmine.plan import Column, Sql, Step
from dbmine.prepare.baskets import holds_items
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.hierarchies import hierarchies_of, strays
from dbmine.tasks.task import Request

EXTENDED = "_extended"
_PREDICTED = 1.1  # within this factor, a rule is as its ancestor predicts


@dataclass(frozen=True)
class Levels:
    given: Request
    hierarchies: Mapping[Column, Hierarchy]

    @property
    def top(self) -> int:
        return max(len(each.levels) for each in self.hierarchies.values()) - 1

    @property
    def request(self) -> Request:
        """With a list in place of each of those columns, and the threshold of the lowest level."""
        given, settings = self.given, dict(self.given.settings)
        related = tuple(
            replace(each, type="VARCHAR[]", is_collated=False) if each in self.hierarchies else each
            for each in given.listed(Clause.RELATED_TO)
        )
        factor = (settings["reduction"] or 1) ** self.top
        settings["support"] = settings["support"] and settings["support"] * factor
        settings["count"] = settings["count"] and -(-settings["count"] * factor // 1)
        return replace(given, settings=settings, columns={**given.columns, Clause.RELATED_TO: related})

    def extending(self) -> list[Step]:
        """Steps up to EXTENDED, which is like ROWS."""
        steps: list[Step] = []
        lists, joins = [], []
        for column, hierarchy in self.hierarchies.items():
            own, is_list = column.sql, element_type(column.type) is not None
            values = f"SELECT {f'unnest({own})' if is_list else own} AS v FROM {ROWS}"
            steps += [strays(column, hierarchy, values), Sql(f"_chains_{own}", _chains(values, hierarchy))]
            wanted = (
                "chain"
                if self.given.settings["level"] is None
                else f"[chain[least({self.given.settings['level']} + 1, len(chain))]]"
            )
            if is_list:
                lists.append(
                    f"(SELECT flatten(list({wanted})) FROM unnest({own}) items(v) "
                    f"JOIN _chains_{own} USING (v)) AS {own}"
                )
            else:
                lists.append(f"chains_{own}.items AS {own}")
                joins.append(
                    f"LEFT JOIN (SELECT v, {wanted} AS items "
                    f"FROM _chains_{own}) chains_{own} ON chains_{own}.v = r.{own}"
                )
        steps.append(Sql("_kin", " UNION ALL ".join(self._kin(column) for column in self.hierarchies)))
        return [*steps, Sql(EXTENDED, f"SELECT r.* REPLACE ({listed(lists)}) FROM {ROWS} r {' '.join(joins)}")]

    def sifting(self, is_rules: bool, drops_redundant: bool) -> list[Step]:
        """Steps from `_found`."""
        settings, items = self.given.settings, "antecedent || consequent" if is_rules else "itemset"
        tests = ["NOT list_has_any(items, ancestors)"]
        if settings["across"] is False:
            tests.append("coalesce(highest_low <= lowest_high, true)")
        for measure in filter(settings.get, ("support", "count") if settings["reduction"] else ()):
            shares = (settings["reduction"] ** (self.top - level) for level in range(self.top + 1))
            bars = [float(settings[measure] * share) * (1 - 1e-12) for share in shares]
            tests.append(f"{measure} >= ({bars}::DOUBLE[])[coalesce(lowest_high, {self.top}) + 1]")
        steps: list[Step] = [
            Sql("_numbered_sets", f"SELECT *, row_number() OVER () AS _set, {items} AS items FROM _found"),
            Sql("_sifted", sql(_SIFTED, tests=" AND ".join(tests))),
        ]
        if is_rules and drops_redundant:
            per = listed(each.sql for each in self.given.listed(Clause.PER))
            basket = f"row({per})" if per else "row_number() OVER ()"
            labels = listed(
                f"list_transform({each.sql}, lambda own: {self._lead(each)} || own)" for each in self.hierarchies
            )
            entries = (
                "SELECT _group, basket, unnest(labels) AS item "
                f"FROM (SELECT _group, {basket} AS basket, list_concat({labels}, []) AS labels FROM {EXTENDED})"
            )
            steps.append(
                Sql(
                    "_item_counts",
                    f"SELECT _group, item, count(DISTINCT basket)::DOUBLE AS size FROM ({entries}) GROUP BY ALL",
                )
            )
            steps.append(Sql("_unpredicted", sql(_UNPREDICTED, factor=_PREDICTED)))
        return steps

    def _lead(self, column: Column) -> str:
        """What goes before a value in its item."""
        request = self.request
        are_items = holds_items(request.listed(Clause.RELATED_TO), request.listed(Clause.PER))
        return literal("" if are_items and Clause.ACCORDING_TO not in request.find.clauses else f"{column.name}=")

    def _kin(self, column: Column) -> str:
        """Each item, its ancestors from the parent up, and the levels that it stands on."""
        return sql(
            """
            SELECT item, any_value(list_filter(chain[level + 2:], lambda own: own <> item)) AS ancestors, min(level)
                AS low, max(level) AS high
            FROM (
                SELECT chain, unnest(chain) AS item, unnest(range(len(chain))) AS level
                FROM (SELECT DISTINCT list_transform(chain, lambda own: {lead} || own) AS chain FROM _chains_{own})
            )
            GROUP BY item
            """,
            lead=self._lead(column),
            own=column.sql,
        )


def levels_of(request: Request, kind: str) -> Levels | None:
    if not request.find.hierarchies:
        for setting in (each for each in ("level", "across", "reduction") if request.is_given(each)):
            raise request.refuse(f"{setting} needs USE HIERARCHY.", setting)
        return None
    settings = request.settings
    if kind in ("closed", "maximal") or Clause.LABELED_BY in request.find.clauses or request.find.item_measures:
        raise request.refuse(
            "USE HIERARCHY goes with rules and frequent itemsets, with no LABELED BY or measure of items.",
            Clause.USE_HIERARCHY,
        )
    if settings["reduction"] and not (settings["support"] or settings["count"]):
        raise request.refuse("reduction needs the support or the count of the top level.", "reduction")
    if settings.get("redundant") is False and Clause.WEIGHTED_BY in request.find.clauses:
        raise request.refuse("With USE HIERARCHY, redundant false takes no WEIGHTED BY.", "redundant")
    levels = Levels(request, hierarchies_of(request))
    if (settings["level"] or 0) > levels.top:
        raise request.refuse(f"The highest level is {levels.top}.", "level")
    return levels


def _chains(values: str, hierarchy: Hierarchy) -> str:
    """Each value `v`, with its item on each level. An ancestor that is spelt like something lower has its level's name.

    A number in a range is no item itself.
    """
    return sql(
        """
        SELECT v, list_transform([CASE WHEN m.low IS NULL THEN v::VARCHAR
            ELSE path[1] END] || coalesce(path, list_resize([]::VARCHAR[], {top}, v::VARCHAR)),
            lambda own, place: CASE WHEN list_contains(homonyms, (own, place)) THEN own || ' (' || {names}[place] || ')'
                ELSE own END) AS chain
        FROM (SELECT DISTINCT v FROM ({values}) WHERE v IS NOT NULL) given
        LEFT JOIN ({members}) m ON {match}
        CROSS JOIN (
            SELECT list(DISTINCT (own, place)) AS homonyms
            FROM (SELECT value, level, unnest(path) AS own, unnest(range(2, len(path) + 2)) AS place, path
                FROM ({members})) child
            JOIN (SELECT value AS own, level AS own_level FROM ({members})) USING (own)
            WHERE own_level < place - 1 AND ([value] || path)[place - 1] <> own
        )
        """,
        top=len(hierarchy.levels) - 1,
        names=f"[{listed(map(literal, hierarchy.levels))}]",
        values=values,
        members=hierarchy.members,
        match=hierarchy.match("given.v", "m"),
    )


_SIFTED = """
SELECT s.* FROM _numbered_sets s JOIN (
    SELECT _set, coalesce(flatten(list(ancestors)), []) AS ancestors, max(low) AS highest_low, min(high) AS lowest_high
    FROM (SELECT _set, unnest(items) AS item FROM _numbered_sets) LEFT JOIN _kin USING (item)
    GROUP BY _set
) USING (_set)
WHERE {tests}
"""

# The ancestor rule has one item's parent in its place, and predicts the item's share of the parent's support.
_UNPREDICTED = """
FROM _sifted ANTI JOIN (
    SELECT own._set
    FROM (
        SELECT s._group, _set, support, confidence, child.size / parent.size AS share, list_contains(consequent, s.item)
            AS is_implied,
               list_sort(list_transform(antecedent, lambda own: CASE WHEN own = s.item THEN ancestors[1] ELSE own END))
                   AS antecedent,
               list_sort(list_transform(consequent, lambda own: CASE WHEN own = s.item THEN ancestors[1] ELSE own END))
                   AS consequent
        FROM (SELECT *, unnest(items) AS item FROM _sifted) s
        JOIN _kin USING (item)
        JOIN _item_counts child ON (child._group, child.item) = (s._group, s.item)
        JOIN _item_counts parent ON (parent._group, parent.item) = (s._group, ancestors[1])
    ) own
    JOIN _sifted above ON above._group = own._group AND list_sort(above.antecedent) = own.antecedent
        AND list_sort(above.consequent) = own.consequent
    WHERE own.support / (above.support * share) BETWEEN 1 / {factor} AND {factor}
      AND own.confidence / (above.confidence * CASE WHEN is_implied THEN share ELSE 1 END) BETWEEN 1 / {factor}
          AND {factor}
) USING (_set)
"""
