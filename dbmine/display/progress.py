"""A line on the terminal that shows long work. Short work shows nothing, and does not load Rich."""

import threading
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
