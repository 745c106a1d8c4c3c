"""CREATE, REFRESH and DROP MODEL. A model is learnt whole, and then written in one transaction."""

import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import duckdb

from dbmine.catalog import writing
from dbmine.catalog.reading import UNCOMMITTED, Catalog, Model
from dbmine.catalog.tables import Header, Place
from dbmine.errors import Error, StatementError, located
from dbmine.language.parser import parse
from dbmine.language.syntax import CreateModel, DropModel, Find, Keeping, ModelName
from dbmine.quoting import literal, name
from dbmine.runners.client import WRITING, Client, Relation, held

# From a FIND to its knowledge, its method, and its rows of each of the catalog's tables and of the `result`.
Trained = tuple[str, str, Mapping[str, Relation]]


@dataclass(frozen=True)
class Keeper:
    client: Client
    catalog: Catalog
    train: Callable[[Find], Trained]

    def run(self, statement: Keeping) -> None:
        if isinstance(statement, CreateModel):
            self._create(statement)
        elif isinstance(statement, DropModel):
            self._drop(statement)
        elif statement.model:
            self._refresh(statement.model)
        else:
            self._refresh_all()

    def _create(self, statement: CreateModel) -> None:
        if not self._is_wanted(statement):
            return
        place = self.catalog.place(statement.model)
        self._refuse_obstacles(place, statement.model)
        database, schema = self.client.look_up("SELECT current_database(), current_schema()")
        has_parameters = statement.text != statement.find.text
        trained = self._train_text(statement.text) if has_parameters else self.train(statement.find)
        home = None if database.lower() == place.database.lower() else database
        with WRITING:
            if self._is_wanted(statement):  # another thread may have made it meanwhile
                self._store(place, statement.text, (home, schema), trained)

    def _is_wanted(self, statement: CreateModel) -> bool:
        model, old = statement.model, self.catalog.find(statement.model)
        if old and not (statement.replaces or statement.if_absent):
            message = f"There is a model {model.name} already. Write CREATE OR REPLACE MODEL."
            raise StatementError(message, model.position)
        return not (old and statement.if_absent)

    def _refresh(self, model: ModelName) -> None:
        old = self.catalog.open(model)
        self._refuse_obstacles(old.place, model)
        header = old.header
        with self._using(header.source_database or old.place.database, header.source_schema):
            trained = self._train_text(header.statement)
        self._store(old.place, header.statement, (header.source_database, header.source_schema), trained)

    def _refresh_all(self) -> None:
        place = Place(self.catalog.current_database())
        headers = self.catalog.headers(place)
        models = _sources_first({each["name"]: each["statement"] for each in headers}, self._view_texts())
        model = None
        try:
            with ExitStack() as lent, self.client.transaction():
                for model in models:
                    self._refresh(own := ModelName(model, None, 0))
                    lent.enter_context(_lent_to_its_macro(self.catalog.open(own)))
                model = None
        except Error as failure:
            if model is not None:
                is_partial = self._has_others(place, {each["id"] for each in headers})
                outcome = "ROLLBACK to undo the models refreshed so far" if is_partial else "No model was refreshed"
                failure.message = f"{outcome}, as {model} failed. {failure.message}"
            raise

    def _has_others(self, place: Place, ids: set[str]) -> bool:
        """DuckDB has no savepoints, so in the user's transaction what was done before a failure stays."""
        try:
            return any(each["id"] not in ids for each in self.catalog.headers(place))
        except (Error, duckdb.TransactionException):  # the transaction is lost, and all that it did
            return False

    def _view_texts(self) -> dict[str, str]:
        views = "SELECT view_name, sql FROM duckdb_views() WHERE NOT internal"
        return dict(self.client.rows(views))

    def _drop(self, statement: DropModel) -> None:
        if not statement.if_exists or self.catalog.find(statement.model):
            place = self.catalog.open(statement.model).place
            self._refuse_unwritable(place, statement.model)
            macro = [writing.dropping_macro(place)] * self._owns_macro(place)
            self.client.atomically([*writing.dropping(place), *macro])

    def _train_text(self, text: str) -> Trained:
        with located(text):
            [find] = parse(text, {})
            assert isinstance(find, Find)
            return self.train(find)

    def _store(self, place: Place, text: str, home: tuple[str | None, str], trained: Trained) -> None:
        knowledge, method, tables = trained
        header = Header(uuid.uuid4().hex, knowledge, method, text, *home)
        model = Model(place, header, {table: rows.sql_query() for table, rows in tables.items()}, self.catalog.read)
        with WRITING:
            old = self.catalog.find(ModelName(place.model, place.database, 0))
            self.client.atomically([*(writing.dropping(old.place) if old else ()), *writing.storing(model)])

    @contextmanager
    def _using(self, database: str, schema: str) -> Iterator[None]:
        """A statement's tables are looked for where they were when it was first run."""
        path, *current = self.client.look_up(
            "SELECT current_setting('search_path'), current_database(), current_schema()"
        )
        if current == [database, schema]:
            yield
            return
        self.client.read_as_typed(f"USE {name(database)}.{name(schema)}", None, None, held)
        try:
            yield
        finally:
            self.client.read_as_typed(f"SET search_path = {literal(path)}", None, None, held)

    def _owns_macro(self, place: Place) -> bool:
        return all(is_ours for (is_ours,) in self.client.rows(writing.macro_owner(place)))

    def _refuse_obstacles(self, place: Place, model: ModelName) -> None:
        self._refuse_unwritable(place, model)
        if not self._owns_macro(place):
            message = f"There is a macro apply_{model.name} that is not a model's. Drop it, or choose another name."
            raise StatementError(message, model.position)

    def _refuse_unwritable(self, place: Place, model: ModelName) -> None:
        named = f"lower(database_name) = lower({literal(place.database)})"
        found = self.client.rows(f"SELECT readonly OR internal FROM duckdb_databases() WHERE {named}")
        if not found:
            message = f"No database {place.database} is attached. A model belongs to a database, and not to a schema."
            raise StatementError(message, model.position)
        if found != [(False,)]:
            raise StatementError(
                f"The database {place.database} is read-only, so its models cannot change.", model.position
            )


@contextmanager
def _lent_to_its_macro(model: Model) -> Iterator[None]:
    """The macro runs while the connection is busy, so all that it reads of the model is read now."""
    key = f"#{model.header.id}"
    if model.needs_dbmine:
        UNCOMMITTED[key] = model
    try:
        yield
    finally:
        UNCOMMITTED.pop(key, None)


def _sources_first(models: Mapping[str, str], views: Mapping[str, str]) -> list[str]:
    """A model comes after those that its statement reads, even through views."""
    texts = {("view", view.lower()): text for view, text in views.items()} | {
        ("model", model): text for model, text in sorted(models.items())
    }

    def is_read(source: tuple[str, str], text: str) -> bool:
        kind, own = source
        lead = r"(?:model\s+(?:\S+\.)?\"?|apply_|result_)" if kind == "model" else ""
        return bool(re.search(rf"(?i)(?<!\w){lead}{re.escape(own)}(?!\w)", text))

    sources = {
        reader: [other for other in texts if other != reader and is_read(other, text)] for reader, text in texts.items()
    }
    while True:
        try:
            return [own for kind, own in TopologicalSorter(sources).static_order() if kind == "model"]
        except CycleError as cycle:  # as when a column is named like a view
            source, reader = cycle.args[1][:2]
            sources[reader].remove(source)
