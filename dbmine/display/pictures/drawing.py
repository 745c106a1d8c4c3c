"""From a result to a whole chart: a panel for each group, under a title."""

import importlib
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dbmine.display.pictures.marks import Spec, grid, message, short, titled
from dbmine.display.pictures.subject import Subject, cut
from dbmine.language.syntax import Clause, ModelName
from dbmine.plan import Column
from dbmine.quoting import listed, literal, name

_PANELS = 12
_STYLE = {
    "aria": False,  # its descriptions would paste titles into expressions
    "font": "Helvetica, Arial, sans-serif",
    "axis": {"gridColor": "#eceef1", "labelOverlap": True, "labelSeparation": 4, "titleFontWeight": "normal"},
    "axisBand": {"labelOverlap": False},
    "legend": {"titleFontWeight": "normal", "labelLimit": 260},
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#5f6670", "offset": 12},
}


def drawn(subject: Subject, drawer: str, title: str, keys: Sequence[Column]) -> Spec:
    """`drawer` is module:function in this package. Each value of the keys gets a panel."""
    module, function = drawer.split(":")
    draw: Callable[[Subject], Spec] = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    if not subject.count():
        body = grid([message("The result has no rows.")], 1)
    elif keys:
        body = grid(list(_panels(subject, draw, keys)), 2)
    else:
        body = grid([draw(subject)], 1)
    notes = [line for note in dict.fromkeys(subject.notes) for line in textwrap.wrap(short(note, 300), 100)]
    datasets: dict[str, Any] = {}
    heading = {"text": short(title, 90), "subtitle": notes} if notes else {"text": short(title, 90)}
    return _named(body, datasets) | {"title": heading, "config": _STYLE, "padding": 12, "datasets": datasets}


def title_of(template: str, subject: Subject, model: ModelName | None) -> str:
    targets, values = subject.listed(Clause.ACCORDING_TO), subject.listed(Clause.RELATED_TO)
    title = template.format(for_target=f" for {targets[0].name}" if targets else "", value=values[0].name)
    return f"{title}: {model.name}" if model else title


def _panels(subject: Subject, draw: Callable[[Subject], Spec], keys: Sequence[Column]) -> Iterator[Spec]:
    own = listed(name(key.name) for key in keys)
    in_result, in_input = (
        f"[{listed(f'{column}::VARCHAR' for column in columns)}]"
        for columns in ([name(key.name) for key in keys], [key.sql for key in keys])
    )
    groups = f"(SELECT DISTINCT {own} FROM ({subject.result}))"
    _, found = subject.fetch(f"SELECT {in_result}, count(*) OVER () FROM {groups} ORDER BY {own} LIMIT {_PANELS}")
    if found[0][1] > _PANELS:
        subject.note(cut(_PANELS, found[0][1], "groups"))
    types = {column: kind for column, kind in subject.types.items() if column not in [key.name for key in keys]}
    panels = []
    for values, _ in found:
        is_own = f"IS NOT DISTINCT FROM [{listed(map(literal, values))}]::VARCHAR[]"
        panel = replace(
            subject,
            result=f"FROM ({subject.result}) WHERE {in_result} {is_own}",
            input=partial(_narrowed, subject.input, f"{in_input} {is_own}"),
            types=types,
            panels=len(found),
            notes=[],
        )
        title = listed(f"{key.name} = {'NULL' if at is None else at}" for key, at in zip(keys, values, strict=True))
        panels.append((titled(draw(panel), title), panel.notes))
    shared = [note for note in panels[0][1] if all(note in notes for _, notes in panels)]
    subject.notes.extend(shared)
    for spec, notes in panels:
        if own_notes := [short(note, 80) for note in notes if note not in shared]:
            spec["title"] |= {"subtitle": own_notes, "subtitleFontSize": 10}
        yield spec


def _narrowed(query: Callable[[], str], condition: str) -> str:
    return f"FROM ({query()}) WHERE {condition}"


def _named(spec: Spec, datasets: dict[str, Any]) -> Spec:
    """Moves the marks' rows to the datasets."""
    if "data" in spec:
        datasets[key := f"rows_{len(datasets)}"] = spec["data"]["values"]
        return spec | {"data": {"name": key}}
    return spec | {
        part: [_named(each, datasets) for each in spec[part]] for part in ("layer", "concat") if part in spec
    }
