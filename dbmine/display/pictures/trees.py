"""Decision trees, rules as a tree, and dendrograms. Trees grow to the right, where long conditions have room."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import LETTER, Spec, amount, figure, mark, pixel, short
from dbmine.display.pictures.subject import Row, Subject, text

_LEAVES = 24
_BRANCHES = 30
_CONJUNCTS = 5  # more make a tree too wide to read
_CONJUNCT = re.compile(r"""(?:'[^']*'|"[^"]*"|\((?:'[^']*'|"[^"]*"|\([^()]*\)|[^()'"])*\)|(?! AND ).)+""")


@dataclass
class Node:
    label: str  # written on the link that leads to it
    weight: float = 0
    facts: Row = field(default_factory=dict)  # its `value`, and the `label` beside a leaf
    children: list["Node"] = field(default_factory=list)

    def walk(self, depth: int = 0) -> Iterator[tuple["Node", int]]:
        yield self, depth
        for child in self.children:
            yield from child.walk(depth + 1)

    def reach(self, path: Sequence[str]) -> "Node":
        """The node at the end of a path, which is made if need be."""
        node = self
        for label in path:
            if not (found := [child for child in node.children if child.label == label]):
                node.children += (found := [Node(label)])
            node = found[0]
        return node


def branching(root: Node, colour: Spec | None, thickest: float = 9) -> Spec:
    """Each leaf has a line of its own, and each parent is midway between its children."""
    nodes = list(root.walk())
    xs = [0.0]
    for level in range(1, max(depth for _, depth in nodes) + 1):
        xs.append(xs[-1] + 62 + LETTER * 0.9 * max(len(short(node.label)) for node, depth in nodes if depth == level))
    leaves = [node for node, _ in nodes if not node.children]
    ys = {id(leaf): 32.0 * at + 22 for at, leaf in enumerate(leaves)}
    for node, _ in reversed(nodes):
        if node.children:
            ys[id(node)] = (ys[id(node.children[0])] + ys[id(node.children[-1])]) / 2
    heaviest = max(node.weight for node, _ in nodes) or 1
    links = []
    for node, depth in nodes:
        for child in node.children:
            thickness, y, bend = 1 + thickest * child.weight / heaviest, ys[id(child)], xs[depth] + 40
            links += [(xs[depth], ys[id(node)], bend, y, thickness), (bend, y, xs[depth + 1], y, thickness)]
    dots = [{"tip": node.label, **node.facts, "x": xs[depth], "y": ys[id(node)]} for node, depth in nodes]
    ends = [dot for dot, (node, _) in zip(dots, nodes, strict=True) if not node.children]
    conditions = [{"x": xs[depth], "y": ys[id(node)], "label": short(node.label)} for node, depth in nodes[1:]]
    dots = [dot for dot in dots if "value" in dot]
    style = {"size": 130, "opacity": 1, "color": marks.BLUE}
    return marks.canvas(
        marks.curves(links, color="#cdd3da", opacity=1),
        mark("circle", dots, style, x=pixel("x"), y=pixel("y"), color=colour),
        marks.labels(conditions, "right", dy=-11),
        marks.labels(ends, "left", fontWeight="bold"),
        width=max(end["x"] + 12 + LETTER * len(end["label"]) for end in ends),
        height=32 * len(leaves) + 10,
    )


def tree(subject: Subject) -> Spec:
    levels = "(SELECT *, length(regexp_extract(tree, '^[│├└─ ]*')) // 3 AS depth FROM result)"
    counts = subject.read(f"SELECT depth, count(*) AS n FROM {levels} GROUP BY ALL ORDER BY depth")
    shown = [at for at in range(len(counts)) if sum(each["n"] for each in counts[: at + 1]) < 2 * _LEAVES and at <= 6]
    deepest = counts[max(shown, default=0)]["depth"]
    if deepest < counts[-1]["depth"]:
        subject.note(f"The first {deepest} of {counts[-1]['depth']} levels of a tree of {subject.count():,} nodes")
    rows = subject.read(f"SELECT tree, depth, {_facts(subject)} FROM {levels} WHERE depth <= {deepest} LIMIT 200")
    path = [Node("", rows[0]["n"], _told(rows[0], "all rows"))]
    for row in rows[0 if rows[0]["depth"] else 1 :]:
        del path[max(row["depth"], 1) :]
        condition = row["tree"].lstrip("│├└─ ")
        path[-1].children.append(node := Node(condition, row["n"], _told(row, condition)))
        path.append(node)
    return branching(path[0], _colour(subject, rows))


def rules(subject: Subject) -> Spec:
    """Rules that begin alike share a branch."""
    largest = subject.read(f"SELECT condition FROM result ORDER BY count DESC, condition LIMIT {_LEAVES}")
    if any(len(_CONJUNCT.findall(row["condition"])) > _CONJUNCTS for row in largest):
        return _long_rules(subject)
    rows = subject.first(f"condition, {_facts(subject)}", _LEAVES, "rules", by="count")
    root = Node("")
    for row in sorted(rows, key=lambda row: row["condition"]):
        path = [part.removeprefix("AND ") for part in _CONJUNCT.findall(row["condition"])]
        for length in range(len(path) + 1):
            root.reach(path[:length]).weight += row["n"]
        root.reach(path).facts = _told(row, row["condition"])
    return branching(root, _colour(subject, rows))


def _long_rules(subject: Subject) -> Spec:
    rows = subject.first(f"condition, {_facts(subject)}", 10, "rules", by="count")
    subject.note("DISPLAY AS tree chart draws the tree")
    conditions: list[Row] = []
    heads, y = [], 8
    for row in rows:
        lines = textwrap.wrap(row["condition"], 120, max_lines=5, placeholder=" …")
        heads.append(_told(row, row["condition"]) | {"x": 0, "y": y})
        conditions += [{"x": 0, "y": y + 15 * at, "label": line} for at, line in enumerate(lines, 1)]
        y += 15 * len(lines) + 26
    dots = mark("circle", heads, {"size": 130, "opacity": 1}, x=pixel("x"), y=pixel("y"), color=_colour(subject, rows))
    texts = marks.labels(heads, "left", fontWeight="bold"), marks.labels(conditions, "left")
    return marks.canvas(dots, *texts, width=LETTER * max(len(each["label"]) for each in conditions), height=y - 16)


def _facts(subject: Subject) -> str:
    if "confidence" in subject.types:
        return f"{text('prediction')} AS value, confidence, count::DOUBLE AS n"
    return "prediction AS value, NULL AS confidence, count::DOUBLE AS n"


def _told(row: Row, condition: str) -> Row:
    if row["confidence"] is None:
        label = f"{figure(row['value'])} ({row['n']:,.0f} rows)"
    else:
        label = f"{short(row['value'], 24)} ({row['confidence']:.0%} of {row['n']:,.0f})"
    return {"value": row["value"], "label": label, "tip": f"{condition}: {label}"}


def _colour(subject: Subject, rows: Sequence[Row]) -> Spec:
    if "confidence" in subject.types:
        return marks.colours("value", "prediction", rows)
    return amount("value", "prediction", scale=marks.HEAT, legend={"gradientLength": 100})


def dendrogram(subject: Subject) -> Spec:
    last = "(FROM result ORDER BY node DESC LIMIT {})".format
    merges = {row["node"]: row for row in subject.read(f"FROM {last(_BRANCHES - 1)}")}
    below = (
        f"SELECT node, size FROM result WHERE node IN (SELECT unnest([left_node, right_node]) FROM {last(_BRANCHES)})"
    )
    sizes = {row["node"]: row["size"] for row in subject.read(below)}
    if (count := subject.count()) > len(merges):
        subject.note(f"The last {len(merges)} of {count:,} merges, with the number of rows in each branch")
    tips: list[Row] = []
    joins: list[Row] = []

    def place(node: int) -> tuple[float, float]:
        if node not in merges:
            label = f"{sizes[node]:,} rows" if node in sizes else f"row {node}"
            tips.append({"x": 0, "y": 14 * len(tips) + 7, "label": label})
            return 0, tips[-1]["y"]
        merge = merges.pop(node)
        (x0, y0), (x1, y1), x = place(merge["left_node"]), place(merge["right_node"]), merge["distance"]
        corners = enumerate([(x0, y0), (x, y0), (x, y1), (x1, y1)])
        joins.extend({"node": node, "turn": turn, "distance": at, "y": y} for turn, (at, y) in corners)
        return x, (y0 + y1) / 2

    while merges:
        place(max(merges))
    x, order = amount("distance", "distance"), amount("turn", None)
    lines = mark("line", joins, {"strokeWidth": 1.3}, x=x, y=pixel("y"), detail=marks.words("node"), order=order)
    names = mark("text", tips, {"align": "right", "x": -5, "fontSize": 10}, y=pixel("y"), text=marks.words("label"))
    return marks.canvas(lines, names, width=subject.size["width"], height=14 * len(tips))
