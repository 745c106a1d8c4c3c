"""Whether a query gives the same rows when it runs on each part of its input, as when it runs on the whole."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field

from dbmine.spark.trees import Node, aggregates, column_name, nodes

# The sides of a join that may be in parts while the other is whole.
_SIDES = {"INNER": ("left", "right"), "LEFT": ("left",), "SEMI": ("left",), "ANTI": ("left",), "RIGHT": ("right",)}
_AROUND_EXPRESSIONS = ("from_table", "cte_map")


class NeedsAllRowsError(Exception):
    """Its message says what it is that needs them."""


@dataclass
class Placement:
    """`keys` are sets of columns, each such that rows which agree on it lie in one part."""

    keys: Collection[Set[str]] = ()
    may_number: bool = False  # row_number() OVER () is allowed, as its caller makes it go on from part to part
    is_vouched_for: bool = False  # the query is only searched for those
    uses_key: bool = field(default=False, init=False)
    numberings: set[tuple[int, int]] = field(default_factory=set, init=False)  # where each begins, and its bytes

    def is_spread(self, query: Node, spread: Set[str]) -> bool:
        """Whether it reads any of the tables that are in parts. Raises if it cannot do so part by part."""
        for entry in query.get("cte_map", {}).get("map", ()):
            own = {entry["key"].lower()}
            spread = spread | own if self.is_spread(entry["value"]["query_node"], spread) else spread - own
        if query["type"] == "SELECT_NODE":
            is_spread = self._select(query, spread)
        elif query["type"] == "RECURSIVE_CTE_NODE":
            is_spread = self.is_spread(query["left"], spread)
            again = self.is_spread(query["right"], spread | {query["cte_name"].lower()} if is_spread else spread)
            is_spread = self._union([is_spread, again], query["union_all"])
        else:
            sides = [self.is_spread(side, spread) for side in query["children"]]
            is_spread = self._union(sides, query["setop_type"].startswith("UNION") and query["setop_all"])
        for modifier in query["modifiers"] if is_spread else ():
            if modifier["type"] == "DISTINCT_MODIFIER":
                self._need_key(modifier["distinct_on_targets"] or query.get("select_list", ()), "DISTINCT")
            elif modifier["type"] != "ORDER_MODIFIER":
                self._refuse("LIMIT")
        return is_spread

    def _union(self, sides: list[bool], keeps_all: bool) -> bool:
        if any(sides) and not (all(sides) and keeps_all):
            self._refuse("a set operation")
        return any(sides)

    def _select(self, query: Node, spread: Set[str]) -> bool:
        own = self._expressions([value for name, value in query.items() if name not in _AROUND_EXPRESSIONS], spread)
        if not self._table(query["from_table"], spread):
            return False
        if query.get("sample"):
            self._refuse("a sample")
        if len(query["group_sets"]) > 1:
            self._refuse("an aggregate")
        if query["aggregate_handling"] == "FORCE_AGGREGATES":
            self._need_key(query["select_list"], "an aggregate")
        elif query["group_expressions"] or any(map(_is_aggregate, own)):
            self._need_key(query["group_expressions"], "an aggregate")
        for window in (node for node in own if node.get("class") == "WINDOW"):
            if self.may_number and _is_numbering(window):
                self.numberings.add((window["query_location"], window["query_location_length"]))
            else:
                self._need_key(window["partitions"], "a window function")
        return True

    def _table(self, table: Node, spread: Set[str]) -> bool:
        if table["type"] == "JOIN":
            is_spread = self._join(table, spread)
        elif table["type"] == "SUBQUERY":
            is_spread = self.is_spread(table["subquery"]["node"], spread)
        elif table["type"] == "BASE_TABLE":
            is_spread = table["table_name"].lower() in spread
        elif table["type"] == "TABLE_FUNCTION" and table["function"]["function_name"] == "query_table":
            is_spread = any(node.get("text") in spread for node in nodes(table) if isinstance(node.get("text"), str))
        elif table["type"] == "PIVOT" and self._table(table["source"], spread):
            self._refuse("PIVOT")
            return True
        else:
            self._expressions(table, spread)
            return False
        if is_spread and table.get("sample"):
            self._refuse("a sample")
        return is_spread

    def _join(self, join: Node, spread: Set[str]) -> bool:
        self._expressions(join.get("condition"), spread)
        sides = [side for side in ("left", "right") if self._table(join[side], spread)]
        allowed = _SIDES.get(join["join_type"], ())[: {"ASOF": 1, "REGULAR": 2, "CROSS": 2}.get(join["ref_type"], 0)]
        if len(sides) == 2:
            self._need_names(join["using_columns"], "a join")
        elif sides and sides[0] not in allowed:
            self._refuse("a join")
        return bool(sides)

    def _expressions(self, tree: object, spread: Set[str]) -> list[Node]:
        """Their nodes, down to any subquery, which must not read rows that are in parts."""
        found = list(nodes(tree, _is_query))
        if any(self.is_spread(node, spread) for node in found if _is_query(node)):
            self._refuse("a subquery")
        return found

    def _need_key(self, expressions: Iterable[Node], what: str) -> None:
        names = [column_name(each) for each in expressions] + [each["alias"] for each in expressions]
        self._need_names(filter(None, names), what)

    def _need_names(self, names: Iterable[str], what: str) -> None:
        given = set(names)
        if not any(key <= given for key in self.keys):
            self._refuse(what)
        self.uses_key = True

    def _refuse(self, what: str) -> None:
        if not self.is_vouched_for:
            raise NeedsAllRowsError(what)


def _is_numbering(node: Node) -> bool:
    is_row_number = node.get("class") == "WINDOW" and node["function_name"] == "row_number"
    return is_row_number and not (node["partitions"] or node["orders"] or node["arg_orders"])


def _is_aggregate(node: Node) -> bool:
    return node.get("class") == "FUNCTION" and node["function_name"].lower() in aggregates()


def _is_query(node: Node) -> bool:
    return "cte_map" in node
