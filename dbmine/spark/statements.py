"""One statement of any kind, with tables in Spark, and models and hierarchies in a DuckDB database on the driver."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from dbmine.errors import Error, StatementError
from dbmine.language.origins import unmarked
from dbmine.language.parser import parameter_names
from dbmine.language.syntax import Clause, DefineHierarchy, Explain, Find, Nested, Query, Statement, Verb
from dbmine.language.tokens import Kind, tokenize
from dbmine.plan import Column, Plan, Sql, Tally
from dbmine.quoting import literal
from dbmine.runners import stepwise
from dbmine.runners.client import Client, Relation, held
from dbmine.running import Params, Running, wants_picture
from dbmine.spark.cluster import Cluster, translating_errors
from dbmine.spark.executor import PART, no_rows
from dbmine.spark.explaining import explanation
from dbmine.spark.frames import small_frame
from dbmine.spark.groups import for_each
from dbmine.spark.placement import NeedsAllRowsError
from dbmine.spark.sending import without_parameters
from dbmine.spark.source import Source
from dbmine.spark.steps import Run, UsersSqlError
from dbmine.tasks.planner import plan_statement
from dbmine.tasks.request import checked, input_query, with_input
from dbmine.tasks.task import Request

_KEPT = "spark.dbmine.kept."  # with a view's name: it is one that FIND … AS made, and may replace


def running_on(spark: SparkSession) -> Callable[[Client, stepwise.Listener], Running]:
    if ".connect." in type(spark).__module__:
        raise Error("dbmine needs a classic SparkSession. One of Spark Connect cannot cache a kernel's parts.")
    return partial(SparkRunning, spark)


class SparkRunning(Running):
    def __init__(self, spark: SparkSession, client: Client, listener: stepwise.Listener) -> None:
        super().__init__(client, listener)
        self.spark = spark
        self._views: dict[str, str] = {}  # of the nested FINDs
        self._sources: dict[str, Source] = {}
        self._ending: ExitStack | None = None
        self.cluster: Cluster  # once the statement has begun

    def as_typed(self, query: Query, params: Params, is_lazy: bool) -> Any:
        return self.result(query)

    def result(self, statement: Statement) -> Any:
        with self._statement():
            if isinstance(statement, Query):
                return self._query(statement)
            if isinstance(statement, Explain):
                return self._framed(self._explained(statement.find))
            if isinstance(statement, DefineHierarchy) and statement.query:
                paths = self._distinct(statement.query)
                statement = replace(statement, query=paths.sql_query())
            return self._framed(super().result(statement))

    def shown(self, find: Find) -> Any:
        if wants_picture(find) and Clause.FROM in find.clauses:
            raise StatementError(
                "Pictures are not drawn on Spark. Give a sample of the rows to dbmine.connect(), and draw it there.",
                find.clauses.get(Clause.DISPLAY_AS),
            )
        with self._statement():
            return self._framed(super().shown(find))

    def mine_nested(self, nested: Iterable[Nested]) -> None:
        for inner in (inner for inner in nested if inner.name not in self._views):
            if inner.scopes:
                message = "On Spark, a FIND cannot follow a CTE. Make that a view, or a subquery in its FROM."
                raise StatementError(message, inner.find.position)
            self._views[inner.name] = view = f"dbmine_{uuid.uuid4().hex}"
            self._framed(self.mine(inner.find, self.client)).createTempView(view)
            self._at_the_end(self.spark.catalog.dropTempView, view)

    def schema(self, query: str, client: Client) -> list[Column]:
        return list(self._source(query if tokenize(query)[0].word == "SELECT" else f"SELECT * {query}").columns)

    def training_schema(self, request: Request) -> list[Column]:
        return self.schema(input_query(request), self.client)

    def mine(self, find: Find, client: Client) -> Any:
        if Clause.FROM not in find.clauses:
            return super().mine(find, client)
        self.mine_nested(find.nested)
        return self.kept(find, lambda: self._mined(find))

    def kept(self, find: Find, mine: Callable[[], Any]) -> Any:
        if not (table := find.words.get(Clause.AS)):
            return mine()
        view, mark = "`" + table.text.replace("`", "``") + "`", _KEPT + table.text.lower()
        if self.spark.catalog.tableExists(view) and not self.spark.conf.get(mark, None):
            message = f"{table.text} is the name of a table or view already. Choose another."
            raise StatementError(message, table.position)
        self._framed(result := mine()).createOrReplaceTempView(view)
        self.spark.conf.set(mark, "true")
        return result

    def learnt(self, request: Request, schema: list[Column]) -> tuple[Plan, dict[str, Relation]]:
        find = request.find
        if Clause.FOR_EACH in find.clauses:
            message = "On Spark, a model takes no FOR EACH. Make a model for each group with WHERE."
            raise StatementError(message, find.clauses[Clause.FOR_EACH])
        source, plan = self._planned(request)
        with _refusing(find):
            run = Run(plan, source, self.client, self.listener, plan.model_steps)
            return plan, run.tables()

    def _mined(self, find: Find) -> Any:
        request = checked(find)
        source, plan = self._planned(request)
        with _refusing(find):
            if plan.groups:
                each = with_input(request, source.columns).listed(Clause.FOR_EACH)
                return for_each(plan, each, source, self.client, self.listener)
            return Run(plan, source, self.client, self.listener, ()).result()

    def _planned(self, request: Request) -> tuple[Source, Plan]:
        query = input_query(request)
        for inner in (inner for inner in request.find.nested if inner.name not in query):
            raise StatementError("On Spark, a FIND inside another must be part of its input.", inner.find.position)
        source = self._source(query)
        plan = plan_statement(request, source.columns, self.catalog, f"FROM {PART}")
        return source, replace(plan, steps=(Sql(PART, no_rows(source.shape)), *plan.steps))

    def _explained(self, find: Find) -> Any:
        if Clause.FROM not in find.clauses:
            return super().result(Explain(find))
        for inner in find.nested:
            raise StatementError("On Spark, EXPLAIN takes no FIND inside another.", inner.find.position)
        source, plan = self._planned(checked(find))
        with _refusing(find):
            run = None if plan.groups else Run(plan, source, self.client, self.listener, ())
        return self.client.connection.sql(f"SELECT {literal(explanation(plan, source, run))} AS plan")

    def _source(self, query: str) -> Source:
        if query not in self._sources:
            self._sources[query] = Source(self.cluster, without_parameters(self._viewed(query), self.client.parameters))
        return self._sources[query]

    def _distinct(self, query: str) -> Relation:
        """A hierarchy is as small as its different paths."""
        source = self._source(query)
        steps = (Sql(PART, no_rows(source.shape)), Tally("_paths", f"SELECT DISTINCT * FROM {PART}"))
        return held(Run(Plan((*steps, Sql("_result", "FROM _paths"))), source, self.client, self.listener, ()).result())

    def _query(self, query: Query) -> DataFrame | None:
        """Plain SQL is Spark's own."""
        if query.is_deferred and query.nested:
            message = "On Spark, a FIND runs at once, and cannot be stored or explained here. Write FIND … AS name."
            raise StatementError(message, query.nested[0].find.position)
        self.mine_nested(query.nested)
        text = unmarked(self._viewed(query.sql))
        values = {name: self.client.parameters[name[1:]] for name in parameter_names(text)}
        for token in reversed(tokenize(text) if values else []):
            text = text[: token.start] + ":" + text[token.start + 1 :] if token.kind is Kind.PARAMETER else text
        self.listener.progress("running", None)
        frame = self.spark.sql(text, values)
        return frame if frame.columns else None

    def _viewed(self, query: str) -> str:
        for name, view in self._views.items():
            query = query.replace(name, f"(SELECT * FROM {view})")
        return query

    def _framed(self, result: Any) -> Any:
        return small_frame(self.spark, result.to_arrow_table()) if isinstance(result, Relation) else result

    def _at_the_end(self, call: Callable[..., object], *arguments: object) -> None:
        assert self._ending
        self._ending.callback(call, *arguments)

    @contextmanager
    def _statement(self) -> Iterator[None]:
        if self._ending:
            yield
            return
        with translating_errors(), ExitStack() as self._ending:
            self.cluster = Cluster(self.spark, self.client)
            self._at_the_end(self.cluster.close)
            self.client.read(f"SET TimeZone = {literal(self.cluster.room.time_zone)}", held)
            yield


@contextmanager
def _refusing(find: Find) -> Iterator[None]:
    try:
        yield
    except UsersSqlError as failure:
        raise StatementError(
            f"On Spark, SUCH THAT, ANALYZE, TOP and ORDER BY see a part of this result at a time, and {failure} "
            "needs all of it. Put it in a SELECT around the statement.",
            find.position,
        ) from None
    except NeedsAllRowsError:
        ways_out = "Give the rows to dbmine.connect(), which can share this database of models."
        if find.verb in (Verb.FIND, Verb.EVALUATE):
            ways_out = "Mine each group on an executor with FOR EACH, or all rows on one with FOR EACH 1 AS everything."
        message = f"{_named(find)} is not distributed on Spark, as it needs all rows in one place. {ways_out}"
        raise StatementError(message, find.position) from None


def _named(find: Find) -> str:
    """With whatever may be the cause."""
    request = checked(find)
    if find.model:
        return f"{find.verb.value} {find.model.name}"
    words = [find.verb.value, request.task.name, *[f"USING {request.algorithm}"] * (len(request.task.algorithms) > 1)]
    words += [clause.value for clause in (Clause.OVER, Clause.USE_HIERARCHY) if clause in find.clauses]
    words += [f"{each.function}({each.aggregate}(…))" for each in find.item_measures if each.aggregate]
    words += [f"DISPLAY AS {request.display}"] * bool(request.display)
    return " ".join(words + [f"WITH {', '.join(word.text for word, _ in find.settings)}"] * bool(find.settings))
