"""The user's file, which is open only while a statement runs, and only for reading."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import duckdb

from dbmine.cli.workbench.writing import spelt
from dbmine.errors import SqlError
from dbmine.quoting import listed
from dbmine.session import Session, connect

LARGE = 1_000_000  # rows, past which nothing runs unasked
_SURVEYED = 10_000
_SURVEY_SECONDS = 3
_OPENING = threading.Lock()  # connections to one file share a catalog, in which each session defines its functions


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str
    values: int = 0  # how many different ones the first rows have; 0 if that is not known
    repeats: bool = False  # whether those rows have most values more than once


@dataclass(frozen=True)
class Table:
    sql: str
    attributes: tuple[Attribute, ...]
    is_large: bool
    hierarchies: tuple[str, ...]


@dataclass(frozen=True)
class Database:
    path: str

    @contextmanager
    def opened(self) -> Iterator[Session]:
        with _OPENING:
            session = connect(self.path, read_only=True, config={"autoinstall_known_extensions": False})
        try:
            yield session
        except duckdb.Error as failure:
            raise SqlError(str(failure)) from failure
        finally:
            with _OPENING:
                session.close()

    def tables(self) -> list[str]:
        """The user's tables and views, as SQL names them."""
        query = """
            SELECT table_catalog, table_schema, table_name FROM information_schema.tables
            WHERE table_catalog = current_database() AND table_schema <> 'dbmine'
            ORDER BY table_schema <> 'main', table_schema, table_name
        """
        with self.opened() as session:
            rows = session.connection.sql(query).fetchall()
        # A schema that is named as its database needs the database's name too.
        return [".".join(map(spelt, row[2 if row[1] == "main" else row[0] != row[1] :])) for row in rows]

    def survey(self, table: str) -> Table:
        with self.opened() as session:
            hierarchies = tuple(dict.fromkeys(row[0] for row in session.sql("SHOW HIERARCHIES").fetchall()))
            rows = session.connection.sql(f"FROM {table}")
            columns = list(zip(rows.columns, map(str, rows.types), strict=True))
            counts = listed(f"count(DISTINCT #{number})" for number in range(1, len(columns) + 1))
            alarm = threading.Timer(_SURVEY_SECONDS, session.connection.interrupt)  # a view can take any time
            alarm.start()
            size, values = LARGE + 1, [0] * len(columns)
            try:
                with suppress(duckdb.InterruptException):
                    values = list(rows.limit(_SURVEYED).aggregate(counts).fetchall()[0])
                    size = len(rows.limit(LARGE + 1))
            finally:
                alarm.cancel()
        attributes = tuple(
            Attribute(name, type_name, count, 0 < 1.5 * count <= min(size, _SURVEYED))
            for (name, type_name), count in zip(columns, values, strict=True)
        )
        return Table(table, attributes, size > LARGE, hierarchies)


served = Database("")  # the server says which, and the page runs in its process
