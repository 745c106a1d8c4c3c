"""DuckDB on an executor, and what the driver sends to it."""

import os
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from dbmine import dmql
from dbmine.kernels.job import Job
from dbmine.plan import Plan
from dbmine.quoting import listed, literal, name
from dbmine.runners import rendering
from dbmine.runners.client import Client, Relation

PART = "_part"  # the step that has an executor's rows

Shape = Sequence[tuple[str, str]]  # the name and the type of each column


class Room(NamedTuple):
    """What a task has to work with."""

    threads: int
    memory: int
    time_zone: str

    def job(self) -> Job:
        return Job(self.threads, self.memory)


@cache
def client_in(room: Room) -> Client:
    """Spark keeps a Python process for task after task, and so it keeps its database."""
    scratch = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]  # which Spark clears
    config: dict[str, Any] = {"threads": room.threads, "temp_directory": os.path.join(scratch, uuid.uuid4().hex)}
    client = Client(duckdb.connect(config=config), ({}, {}), {}, is_brief=True)
    dmql.install(client.connection)
    client.atomically([f"SET memory_limit = '{room.memory}B'", f"SET TimeZone = {literal(room.time_zone)}"])
    return client


class Carried(NamedTuple):
    """Rows between two databases. Arrow alone would lose types such as HUGEINT."""

    table: pa.Table
    shape: Shape

    def relation(self, client: Client) -> Relation:
        table = self.table.rename_columns([f"c{at}" for at in range(len(self.shape))])
        columns = (f"c{at}::{kind} AS {name(column)}" for at, (column, kind) in enumerate(self.shape))
        return client.connection.from_arrow(table).select(listed(columns))


def shape_of(relation: Relation) -> Shape:
    return list(zip(relation.columns, map(str, relation.types), strict=True))


def carried(relation: Relation) -> Carried:
    return Carried(relation.to_arrow_table(), shape_of(relation))


def no_rows(shape: Shape) -> str:
    return f"SELECT {listed(f'NULL::{kind} AS {name(column)}' for column, kind in shape)} WHERE false"


@dataclass(frozen=True)
class Chain:
    """A query, with the steps that lead to it from PART and the small tables that they read."""

    room: Room
    shape: Shape  # of PART
    query: str
    steps: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, Carried] = field(default_factory=dict)

    def on(self, rows: pa.Table, start: int = 0) -> pa.Table:
        """`start` is the number of the row before these. One thread gives the rows the same numbers each time."""
        client = client_in(self.room._replace(threads=1))
        tables = {PART: Carried(rows, self.shape), **self.tables}
        relations = {step: table.relation(client) for step, table in tables.items()}
        steps = {step: relation.sql_query() for step, relation in relations.items()} | dict(self.steps)
        if self.steps:
            client.connection.execute(f"SET VARIABLE dbmine_span = [{start}, {len(rows)}]::BIGINT[]").complete()
        return client.read(rendering.with_steps(Plan(()), steps, self.query), Relation.to_arrow_table)


# What stands for row_number() OVER () in a chain. More numbers than the part has rows would run into the next part's.
NUMBERING = """CASE WHEN row_number() OVER () <= getvariable('dbmine_span')[2]
THEN row_number() OVER () + getvariable('dbmine_span')[1]
ELSE error('A step numbers more rows than it was given.') END"""
