"""The right side of the page: the statement, its progress, and what came of it."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

import marimo as mo

from dbmine.cli.workbench import database
from dbmine.cli.workbench.running import Outcome, Run
from dbmine.display.html_table import html_text

# The chart menu's other entries would send the data to a web site.
_EMBEDDING = {"renderer": "svg", "actions": {"export": True, "source": False, "compiled": False, "editor": False}}
_STEPS = (("Roll up", 1), ("Drill down", -1))


def start(script: str) -> None:
    """Runs it, and shows it in the calling cell. It is stopped when that cell runs again."""
    mo.Thread(target=_watch, args=[Run(database.served, script), threading.current_thread()], daemon=True).start()


def _watch(run: Run, kernel: threading.Thread) -> None:
    """`kernel` runs the page's cells, and ends some seconds after the page is closed."""
    watcher, began = mo.current_thread(), time.monotonic()
    run.start()
    while run.is_alive() and kernel.is_alive() and not watcher.should_exit:
        stage, done = run.progress
        value = "" if done is None else f' value="{done:.3f}"'
        mo.output.replace(mo.Html(f"<div><progress{value}></progress> {stage}, {time.monotonic() - began:.0f} s</div>"))
        run.join(0.25)
    run.stop()
    page = shown(run.outcome)
    if not watcher.should_exit:
        mo.output.replace(page)


def shown(outcome: Outcome) -> mo.Html:
    parts = [boxed(f"Notice: {notice}", "#d9a400", "note") for notice in outcome.notices]
    if outcome.error:
        parts.insert(0, error(outcome.error))
    if outcome.chart is not None:
        parts.append(mo.as_html(outcome.chart.properties(usermeta={"embedOptions": _EMBEDDING})))
    if outcome.table:
        parts.append(mo.Html(outcome.table))
    return mo.vstack(parts)


def copyable(script: str) -> mo.Html:
    """marimo puts a copy button on a block of this class."""
    lines = escape(script).replace("\n", "&#10;")
    return mo.Html(f'<div class="dmql"><div class="codehilite"><pre>{lines}</pre></div></div>')


def error(message: object) -> mo.Html:
    return boxed(f"Error: {message}", "#dd3333", "alert")


def boxed(text: str, colour: str, role: str) -> mo.Html:
    style = f"border-left:4px solid {colour};background:{colour}18;padding:4px 10px"
    return mo.Html(f'<div role="{role}" style="{style}">{html_text(text)}</div>')


def level_buttons(attributes: Sequence[str], change: Callable[[Any], None]) -> mo.ui.array:
    """Two for each attribute. `change` is given a function from the old levels to the new."""

    def button(label: str, attribute: str, step: int) -> mo.ui.button:
        def shifted(levels: Mapping[str, int]) -> dict[str, int]:
            return {**levels, attribute: levels.get(attribute, 0) + step}

        return mo.ui.button(label=label, on_change=lambda _: change(shifted), on_click=lambda n: n + 1, value=0)

    return mo.ui.array([button(label, each, step) for each in attributes for label, step in _STEPS])


def level_bar(attributes: Sequence[str], buttons: mo.ui.array) -> mo.Html:
    groups = [
        mo.Html(f'<div role="group" aria-label="level of {name}"><b>{name}</b> {up} {down}</div>')
        for name, up, down in zip(map(escape, attributes), list(buttons)[::2], list(buttons)[1::2], strict=True)
    ]
    return mo.hstack(groups, justify="start", wrap=True, gap=1.5)
