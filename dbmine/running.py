"""One statement of any kind, on a connection."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import duckdb

from dbmine import dmql
from dbmine.catalog.reading import Catalog
from dbmine.defining import define
from dbmine.display.pictures import Picture
from dbmine.errors import SqlError, StatementError
from dbmine.keeping import Keeper, Trained
from dbmine.language.parser import parameter_names
from dbmine.language.syntax import (
    Clause,
    DefineHierarchy,
    Defining,
    Explain,
    Find,
    Help,
    Keeping,
    Nested,
    Query,
    Roll,
    Statement,
    Verb,
    Word,
)
from dbmine.language.tokens import tokenize
from dbmine.picturing import picture_of
from dbmine.plan import Column, Plan, Sql
from dbmine.prepare.files import refuse_pipes
from dbmine.prepare.groups import by_place
from dbmine.quoting import literal, name, sql
from dbmine.runners import inline, stepwise
from dbmine.runners.client import Client, Relation, held
from dbmine.tasks.files import refuse_misread_files
from dbmine.tasks.help import help_query
from dbmine.tasks.planner import plan_statement
from dbmine.tasks.request import checked, input_query, with_input
from dbmine.tasks.task import Request

Params = Mapping[str, object] | Sequence[object] | None
Result = Relation | Picture

_UNREPEATABLE = frozenset({"MATERIALIZED", "SAMPLE", "TABLESAMPLE", "RANDOM", "UUID", "GEN_RANDOM_UUID", "NEXTVAL"})
_KEPT = "kept by FIND … AS"  # the comment on a temporary table that a later FIND may replace
_draws_all = ContextVar("draws_all", default=False)


@contextmanager
def drawing_all() -> Iterator[None]:
    """In the block, each FIND gives a picture, whether or not it asks for one."""
    token = _draws_all.set(True)
    try:
        yield
    finally:
        _draws_all.reset(token)


def wants_picture(find: Find) -> bool:
    return bool(checked(find).picture) or _draws_all.get()


class Running:
    """Runs one statement, and keeps its nested FINDs' results alive meanwhile."""

    def __init__(self, client: Client, listener: stepwise.Listener) -> None:
        self.client = client
        self.listener = listener
        plain = replace(client, results={})
        self.catalog = Catalog(
            lambda query: plain.read_as_typed(query, None, None, Relation.to_arrow_table),
            lambda: plain.look_up("SELECT current_database()")[0],
        )

    def as_typed(self, query: Query, params: Params, is_lazy: bool) -> Relation | None:
        self.listener.progress("running", None)
        return self.client.read_as_typed(query.text, query.position, params, (lambda rows: rows) if is_lazy else held)

    def result(self, statement: Statement) -> Result | None:
        assert not isinstance(statement, Roll)
        if isinstance(statement, Defining):
            self.mine_nested(statement.nested if isinstance(statement, DefineHierarchy) else ())
            define(statement, self.client, self.catalog)
            return None
        if isinstance(statement, Find):
            return self.shown(statement)
        if isinstance(statement, Keeping):
            Keeper(self.client, self.catalog, self.train).run(statement)
            return None
        if isinstance(statement, Help):
            return self.client.connection.sql(help_query(statement))
        if isinstance(statement, Explain):
            self.defer(statement.find.nested)
            plan = stepwise.without_kernels(self.plan(statement.find, self.client), self.client, self.listener)
            return self.client.connection.sql(dmql.explanation(plan, statement.find))
        if statement.is_deferred:
            self.defer(statement.nested)
        else:
            self.mine_nested(statement.nested)
        return self.client.read(statement.sql, held)

    def shown(self, find: Find) -> Result:
        if not wants_picture(find):
            return self.mine(find, self.client)
        # Some pictures show the input too. It is read once, as it may be a stream or a random sample.
        self.mine_nested(find.nested)
        request = checked(find)
        query = input_query(request)
        schema = self.probed(request, self.client)
        source = self.client.read(by_place(query, len(schema)), held)
        plan = plan_statement(request, schema, self.catalog, source.sql_query())
        rows = self.kept(find, lambda: self.found(find, plan, self.client))
        self.listener.progress("drawing", None)
        return picture_of(with_input(replace(request, given_catalog=self.catalog), schema), source, rows, self.client)

    def defer(self, nested: Iterable[Nested]) -> None:
        for inner in nested:
            if parameter_names(inner.find.text):
                raise StatementError(
                    "A FIND that is stored or explained here cannot take parameters.", inner.find.position
                )
            self.client.results[inner.name] = dmql.deferred(inner.name, [inner])

    def mine_nested(self, nested: Iterable[Nested]) -> None:
        for inner in nested:
            if _must_share_ctes(inner):
                self.defer([inner])
            elif inner.find.verb is Verb.APPLY and Clause.AS not in inner.find.clauses:
                self.client.results[inner.name] = self.applied(inner.find, self.client.inside(inner.scopes))
            else:
                self.client.results[inner.name] = self.mine(inner.find, self.client.inside(inner.scopes))

    def applied(self, find: Find, client: Client) -> Relation | str:
        """Where scoring is plain SQL, it becomes part of the query, which may need few of its rows and columns."""
        self.mine_nested(find.nested)
        plan = self.plan(find, client)
        if all(isinstance(step, Sql) for step in plan.steps):
            return f"({inline.render(plan, with_udfs=False)})"
        return stepwise.run(plan, client, self.listener)

    def schema(self, query: str, client: Client) -> list[Column]:
        return stepwise.input_schema(query, client)

    def probed(self, request: Request, client: Client) -> list[Column]:
        """The columns of its input, once it is clear that any files are read right."""
        refuse_pipes("\n".join([*client.scopes, request.find.tables]), client.parameters)
        try:
            schema = stepwise.input_schema(input_query(request), client)
        except SqlError as failure:
            if isinstance(failure.__cause__, duckdb.BinderException):  # a column may be missing for that reason
                refuse_misread_files(request, (), self.catalog.read, client.parameters, client.scopes)
            raise
        refuse_misread_files(request, schema, self.catalog.read, client.parameters, client.scopes)
        return schema

    def training_schema(self, request: Request) -> list[Column]:
        return self.probed(request, self.client)

    def plan(self, find: Find, client: Client) -> Plan:
        request = replace(checked(find), ask=lambda test: client.look_up(f"SELECT {test}")[0])
        return plan_statement(request, self.probed(request, client), self.catalog)

    def train(self, find: Find) -> Trained:
        if Clause.AS in find.clauses:
            raise StatementError(
                "A model keeps its result by itself: DESCRIBE MODEL gives it.", find.clauses[Clause.AS]
            )
        request = checked(find)
        if request.picture:
            raise StatementError(
                "A model keeps no picture: DESCRIBE MODEL … DISPLAY AS chart draws it.", find.clauses[Clause.DISPLAY_AS]
            )
        self.mine_nested(find.nested)
        schema = self.training_schema(request)
        request = replace(request, is_stored=True, from_columns=tuple(self.schema(find.tables, self.client)))
        plan, tables = self.learnt(request, schema)
        method = request.algorithm
        if Clause.USING not in find.clauses and "_model_parts" in tables:  # the default can depend on the attributes
            used = {own for (own,) in tables["_model_parts"].select("method").fetchall()} & {*request.task.algorithms}
            method = min(used, default=method)
        return str(plan.knowledge), method, {name[1:]: rows for name, rows in tables.items()}

    def learnt(self, request: Request, schema: list[Column]) -> tuple[Plan, dict[str, Relation]]:
        plan = plan_statement(request, schema, self.catalog)
        return plan, stepwise.run_keeping(plan, self.client, self.listener, plan.model_steps)

    def mine(self, find: Find, client: Client) -> Relation:
        self.mine_nested(find.nested)
        client = replace(client, is_passing=True) if Clause.AS in find.clauses else client
        return self.kept(find, lambda: self.found(find, self.plan(find, client), client))

    def found(self, find: Find, plan: Plan, client: Client) -> Relation:
        try:
            return stepwise.run(plan, client, self.listener)
        except SqlError as failure:
            failure.message += _advice_on_condition(find, failure)
            raise

    def kept(self, find: Find, mine: Callable[[], Relation]) -> Relation:
        """Its result, which AS also keeps as a table."""
        table = find.words.get(Clause.AS)
        if table:
            self.refuse_to_replace(table)
        result = mine()
        if table:
            target = f"temp.main.{name(table.text)}"
            self.client.read(f"CREATE OR REPLACE TEMP TABLE {target} AS {result.sql_query()}", held)
            self.client.read(f"COMMENT ON TABLE {target} IS {literal(_KEPT)}", held)
            return self.client.connection.sql(f"FROM {target}") if self.client.tables else result
        return result

    def refuse_to_replace(self, table: Word) -> None:
        others = sql(
            """
            FROM information_schema.tables
            WHERE lower(table_name) = lower({name}) AND table_comment IS DISTINCT FROM {kept}
              AND (table_catalog = 'temp' OR (table_catalog, table_schema) = (current_database(), current_schema()))
            """,
            name=literal(table.text),
            kept=literal(_KEPT),
        )
        if self.client.rows(others):
            raise StatementError(
                f"{table.text} is the name of a table or view already. Choose another.", table.position
            )


def _advice_on_condition(find: Find, failure: SqlError) -> str:
    """For a column that SUCH THAT does not have, which is most often one of the input."""
    column = re.match(r'There is no column "(.*?)"\. Some that exist', failure.message)
    before = {at: clause for clause, at in find.clauses.items() if at <= (failure.position or 0)}
    if not column or not before or before[max(before)] is not Clause.SUCH_THAT:
        return ""
    has_items = not {"itemset", "antecedent"}.isdisjoint(checked(find).task.columns) and Clause.OVER not in find.clauses
    values = f", and a value of the items goes in highest({column[1]}), lowest, total or average" * has_items
    return f" SUCH THAT is about the result. WHERE chooses rows of the input{values}."


def _must_share_ctes(inner: Nested) -> bool:
    """A FIND that is mined apart computes the CTEs around it anew. If their rows could differ, it runs in place."""
    may_differ = any(token.word in _UNREPEATABLE for scope in inner.scopes for token in tokenize(scope))
    return may_differ and not parameter_names(inner.find.text) and Clause.AS not in inner.find.clauses
