"""A statement's input query, shared out between Spark and the DuckDB of each executor.

Spark reads, joins, groups and, where it can, filters. What works row by row stays as it was typed and runs in DuckDB,
so it has all of DuckDB's functions. DuckDB also binds the whole query on empty tables, for its names, types and errors.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import duckdb
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from dbmine import dmql
from dbmine.errors import Error, SqlError, StatementError
from dbmine.language.origins import unmarked
from dbmine.language.tokens import Tokens, tokenize
from dbmine.plan import Column
from dbmine.quoting import name
from dbmine.runners import stepwise
from dbmine.runners.client import Client
from dbmine.spark import dialect, trees
from dbmine.spark.cluster import Cluster
from dbmine.spark.executor import PART, Chain, Shape, no_rows, shape_of
from dbmine.spark.placement import NeedsAllRowsError, Placement
from dbmine.spark.rows import Rows, read

_AFTER_TABLES = ("WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW")


class Division(NamedTuple):
    sql: str  # Spark's
    frame: DataFrame  # those of its columns that the chain reads
    chain: Chain


class Source:
    def __init__(self, cluster: Cluster, query: str) -> None:
        self.cluster, self.query = cluster, query
        self._binder = Client(duckdb.connect(config={"threads": 1}), ({}, {}), {}, is_brief=True)
        dmql.install(self._binder.connection)
        try:
            self._tree = trees.tree_of(self.query)
        except SqlError:
            stepwise.input_schema(self.query, self._binder)  # for the same error, with its place
            raise
        self._refuse_functions()
        self._tables = dict(self._stand_ins())
        self.columns: Sequence[Column] = stepwise.input_schema(self.query, self._binder)

    @property
    def shape(self) -> Shape:
        return [(f"c{at}", column.type) for at, column in enumerate(self.columns)]

    def read(self) -> Rows:
        return read(self.cluster, self.division.frame, self.division.chain, self.shape)

    @cached_property
    def division(self) -> Division:
        """What Spark computes, and what DuckDB makes of that."""
        for column in (column for column in self.columns if column.is_collated):
            raise StatementError(f"{column.name} has a collation, which is lost on Spark. Use lower() or the like.")
        head, tables, rest = _clauses(self.query)
        if self._is_by_row(f"{head} FROM {PART}") and _is_filter(rest):
            for pushed, left in dict.fromkeys([(rest, ""), ("", rest)]):
                with suppress(Error):
                    return self._by_row(head, tables, pushed, left)
        return self._divided(self.query, self.shape, range(len(self.columns)), f"FROM {PART}")

    def _refuse_functions(self) -> None:
        for node in trees.nodes(self._tree):
            if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"] not in ("range", "unnest"):
                raise dialect.untranslatable(f"{node['function']['function_name']}()")
            if node.get("class") == "FUNCTION" and node["function_name"] in trees.unrepeatable():
                raise StatementError(
                    f"Spark computes lost rows again, and {node['function_name']}() would then differ. "
                    "Store its values in a table first, or use hash()."
                )

    def _stand_ins(self) -> Iterator[tuple[tuple[str, ...], dialect.Table]]:
        ctes = {entry["key"].lower() for node in trees.nodes(self._tree) for entry in node.get("map", ())}
        for parts in trees.tables_in(self._tree):
            if own := _spark_name(self.cluster.spark, parts):
                schema = self.cluster.spark.sql(f"SELECT * FROM {own}").schema
                shape = shape_of(
                    self._binder.connection.from_arrow(to_arrow_schema(schema, timezone="UTC").empty_table())
                )
                self._create(parts, shape)
                yield tuple(map(str.lower, parts)), dialect.Table(own, shape)
            elif ".".join(parts).lower() not in ctes:
                raise SqlError(f"Spark has no table or view {'.'.join(parts)}. Of files, FROM reads 'x.parquet'.")

    def _create(self, parts: Sequence[str], shape: Shape) -> None:
        names = list(map(name, parts))
        statements = [f"ATTACH IF NOT EXISTS ':memory:' AS {names[0]}"] * (len(parts) > 2)
        statements += [f"CREATE SCHEMA IF NOT EXISTS {'.'.join(names[:-1])}"] * (len(parts) > 1)
        for statement in (*statements, f"CREATE OR REPLACE VIEW {'.'.join(names)} AS {no_rows(shape)}"):
            self._binder.read(statement, lambda _: None)

    def _is_by_row(self, query: str) -> bool:
        try:
            return Placement().is_spread(tree := trees.tree_of(query), {PART}) and len(trees.tables_in(tree)) == 1
        except NeedsAllRowsError:
            return False

    def _by_row(self, head: str, tables: str, pushed: str, left: str) -> Division:
        """Raises if Spark cannot take its share, or the rest does not bind to a single table."""
        alias = dialect.alias_of(unmarked(tables)) or PART
        query = f"{head} FROM {PART} AS {name(alias)} {left}"
        if not self._is_by_row(query):
            raise dialect.untranslatable(unmarked(left))
        shape = [(each.name, each.type) for each in stepwise.input_schema(f"SELECT * {tables}", self._binder)]
        stepwise.input_schema(f"WITH {PART} AS ({no_rows(shape)}) {query}", self._binder)
        found = list(trees.nodes(trees.tree_of(query)))
        words = {word.lower() for node in found for word in node.get("column_names", ())}
        takes_all = any(node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in found)
        takes_all |= any(node.get("column_names") == [alias] for node in found)
        needed = [at for at, (column, _) in enumerate(shape) if takes_all or column.lower() in words]
        return self._divided(f"SELECT * {tables} {pushed}", shape, needed or [0], query)

    def _divided(self, sparks: str, shape: Shape, needed: Sequence[int], query: str) -> Division:
        frame = self.cluster.spark.sql(sql := dialect.translated(unmarked(sparks), self._tables))
        if len(frame.columns) != len(shape):
            raise dialect.untranslatable("the columns of this FROM clause")
        frame = frame.toDF(*(f"c{at}" for at in range(len(shape)))).select(*(f"c{at}" for at in needed))
        if " collate " in frame.schema.simpleString():
            raise StatementError("A column has one of Spark's collations, which DuckDB does not know. Use lower().")
        return Division(sql, frame, Chain(self.cluster.room, [shape[at] for at in needed], query))


def _spark_name(spark: SparkSession, parts: Sequence[str]) -> str | None:
    quoted = ".".join("`" + part.replace("`", "``") + "`" for part in parts)
    if len(parts) == 1 and parts[0].lower().endswith(".parquet"):
        return f"parquet.{quoted}"
    return quoted if spark.catalog.tableExists(quoted) else None


def _clauses(query: str) -> tuple[str, str, str]:
    """Up to FROM, from there up to any WHERE or GROUP BY, and the rest. Marks of positions stay with their text."""
    tokens = Tokens(query, tokenize(query))
    outer = tokens.outside_brackets(0, len(tokens))
    begin = next(at for at in outer if tokens[at].word == "FROM" and tokens[at - 1].word != "DISTINCT")
    end = next((tokens[at].start for at in outer if at > begin and tokens[at].word in _AFTER_TABLES), len(query))
    return query[: tokens[begin].start], query[tokens[begin].start : end] + "\n", query[end:]


def _is_filter(rest: str) -> bool:
    if not (words := tokenize(rest)):
        return True
    tokens = Tokens(rest, words)
    return not any(tokens[at].word in _AFTER_TABLES[1:] for at in tokens.outside_brackets(0, len(tokens)))
