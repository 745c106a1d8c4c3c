"""A relation's first rows as an HTML table, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from duckdb import DuckDBPyRelation as Relation

from dbmine.display import cells
from dbmine.errors import counted

_MOST_COUNTED = 1_000_000  # a relation may be a query that has not run yet
_LONGEST_CELL = 2_000
_CLASSES = "dbmine tex2jax_ignore mathjax_ignore"  # or Jupyter would set what is between two $ as mathematics


def html_table(relation: Relation, most_rows: int) -> str:
    if relation.columns in (["plan"], ["explain_key", "explain_value"]):
        return html_text("\n".join(str(row[-1]) for row in relation.fetchall()))
    rows = list(cells.readable_rows(relation.limit(most_rows)))
    total = len(rows) if len(rows) < most_rows else len(relation.limit(_MOST_COUNTED + 1))
    size = f"over {_MOST_COUNTED:,} rows" if total > _MOST_COUNTED else counted(total, "row")
    if total > len(rows):
        size += f"; the first {len(rows)} are shown"
    sides = ["right" if is_number else "left" for is_number in cells.are_numbers(relation)]
    head = _line("th", map(cells.printable, relation.columns), sides)
    body = "".join(_line("td", row, sides) for row in rows)
    return f'<div class="{_CLASSES}"><table><thead>{head}</thead><tbody>{body}</tbody></table><p>{size}</p></div>'


def html_text(text: str) -> str:
    """With its lines and spaces, so that a caret points where it should."""
    lines = escape(cells.printable(text, keep="\n\t")).replace("\n", "&#10;")
    return f'<pre class="{_CLASSES}">{lines}</pre>'


def _line(tag: str, texts: Iterable[str], sides: Sequence[str]) -> str:
    short = (text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…" for text in texts)
    parts = (
        f'<{tag} style="text-align:{side};white-space:pre-wrap">{escape(text)}</{tag}>'
        for text, side in zip(short, sides, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"
