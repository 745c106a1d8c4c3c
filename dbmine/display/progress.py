"""Long work, shown on a terminal or in a notebook. Short work shows nothing, and does not load Rich."""

import contextvars
import threading
import time
from html import escape
from typing import Any, Self

_DELAY_SECONDS = 0.5


class ProgressLine:
    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._state: tuple[str, float | None] = ("running", None)
        self._finished = threading.Event()
        self._drawer: threading.Thread | None = None

    def update(self, stage: str, done: float | None) -> None:
        self._state = (stage, done)

    def __enter__(self) -> Self:
        if self._is_shown:
            self._finished.clear()
            self._drawer = threading.Thread(target=self._draw, daemon=True)
            self._drawer.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._finished.set()
        if self._drawer:
            self._drawer.join()

    def _draw(self) -> None:
        if self._finished.wait(_DELAY_SECONDS):
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.SpinnerColumn(),
            "{task.description}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
        )
        with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as line:
            task = line.add_task("", total=None)
            while not self._finished.is_set():
                stage, done = self._state
                line.tasks[task].total = None if done is None else 1
                line.update(task, description=stage, completed=done or 0)
                self._finished.wait(0.1)


class NotebookProgress(ProgressLine):
    """An output that is updated in place, which every front end can do without widgets."""

    def __init__(self) -> None:
        super().__init__(is_shown=True)
        self._cell = contextvars.copy_context()  # tells the kernel which cell a thread's output belongs to

    def _draw(self) -> None:
        self._cell.run(self._draw_in_cell)

    def _draw_in_cell(self) -> None:
        from IPython import display

        began, output = time.monotonic(), None
        while not self._finished.wait(0.25 if output else 0.5):
            stage, done = self._state
            words = f"{stage}{'' if done is None else f' {done:.0%}'}, {time.monotonic() - began:.0f} s"
            value = "" if done is None else f' value="{done:.3f}"'
            bundle = {"text/plain": words, "text/html": f"<progress{value}></progress> {escape(words)}"}
            if output:
                output.update(bundle, raw=True)
            else:
                output = display.display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]
        if output:
            output.update({"text/plain": "", "text/html": ""}, raw=True)
