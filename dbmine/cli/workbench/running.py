"""A statement that runs beside the page, and can be stopped."""

import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import duckdb

from dbmine.cli.workbench.database import Database
from dbmine.display.html_table import html_table
from dbmine.errors import Error, Notice
from dbmine.runners.client import Relation

_SHOWN_ROWS = 500


@dataclass
class Outcome:
    """It holds nothing that needs the database, which is closed by the time that this is shown."""

    table: str | None = None  # HTML
    chart: Any = None
    notices: list[str] = field(default_factory=list)
    error: str | None = None


class _Stopped(BaseException):
    """Ends a kernel's job as Ctrl-C would."""


class Run(threading.Thread):
    def __init__(self, database: Database, script: str) -> None:
        super().__init__(daemon=True)
        self.database, self.script = database, script
        self.outcome = Outcome()
        self.notices: list[str] = []
        self.progress: tuple[str, float | None] = ("opening", None)
        self._must_stop = False
        self._connection: duckdb.DuckDBPyConnection | None = None

    def run(self) -> None:
        try:
            self._mine()
        except (_Stopped, Exception) as failure:
            message = str(failure) if isinstance(failure, Error) else f"{type(failure).__name__}: {failure}"
            advice = "\nFor the rows alone, clear DISPLAY AS." if self.progress[0] == "drawing" else ""
            self.outcome = Outcome(error=message + advice)
        self.outcome.notices = list(dict.fromkeys(self.notices))

    def stop(self) -> None:
        """Returns when it has ended. DuckDB forgets an interrupt that comes between two queries."""
        self._must_stop = True
        while self.is_alive():
            with suppress(duckdb.ConnectionException):  # closed already
                if self._connection:
                    self._connection.interrupt()
            self.join(0.02)

    def _mine(self) -> None:
        with self.database.opened() as session:
            self._connection, session.on_progress = session.connection, self._note
            result: Any = None
            earlier = latest = 0
            for result in session.script(self.script):  # noqa: B007
                earlier, latest = latest, len(self.notices)
            del self.notices[:earlier]  # they are about levels that ROLL UP or DRILL DOWN has left
            if not isinstance(result, Relation):
                self.outcome.chart, result = result.chart, result.rows
            self.outcome.table = html_table(result, _SHOWN_ROWS)

    def _note(self, stage: str, done: float | None) -> None:
        if self._must_stop:
            raise _Stopped
        self.progress = (stage, done)


def collect_notices() -> None:
    """From now on, each run gets the notices of its own thread. `catch_warnings` would mix those of two pages."""

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        run = threading.current_thread()
        if isinstance(run, Run) and issubclass(category, Notice):
            run.notices.append(str(message))

    warnings.simplefilter("always", Notice)
    warnings.showwarning = show
