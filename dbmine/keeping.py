"""CREATE, REFRESH and DROP MODEL. A model is learnt whole, and then written in one transaction."""

from collections.abc import Callable, Mapping

from dbmine.catalog import writing
from dbmine.catalog.reading import Catalog, Model
from dbmine.catalog.tables import Place
from dbmine.errors import StatementError, located
from dbmine.language.parser import parse
from dbmine.language.syntax import CreateModel, DropModel, Find, ModelName, RefreshModel
from dbmine.quoting import literal
from dbmine.runners.client import Client, Relation

# From a FIND to its knowledge, its method, and its rows of each of the catalog's tables and of the `result`.
Trainer = Callable[[Find], tuple[str, str, Mapping[str, Relation]]]


def keep(statement: CreateModel | RefreshModel | DropModel, client: Client, catalog: Catalog, train: Trainer) -> None:
    model = statement.model
    old = catalog.find(model)
    if isinstance(statement, CreateModel):
        if old and statement.if_absent:
            return
        if old and not statement.replaces:
            raise StatementError(
                f"There is a model {model.name} already. Write CREATE OR REPLACE MODEL.", model.position
            )
    elif old is None and isinstance(statement, DropModel) and statement.if_exists:
        return
    else:
        old = old or catalog.open(model)
    place = catalog.place(model) if old is None or isinstance(statement, CreateModel) else old.place
    _refuse_unwritable(place, model, client)
    is_macro_free = all(is_ours for (is_ours,) in client.rows(writing.macro_owner(place)))
    dropping = list(writing.dropping(old.place)) if old else []
    if isinstance(statement, DropModel):
        client.atomically(dropping + [writing.dropping_macro(place)] * is_macro_free)
        return
    if not is_macro_free:
        message = f"There is a macro apply_{model.name} that is not a model's. Drop it, or choose another name."
        raise StatementError(message, model.position)
    text = statement.text if isinstance(statement, CreateModel) else old.statement  # type: ignore[union-attr]
    if isinstance(statement, CreateModel) and text == statement.find.text:
        knowledge, method, tables = train(statement.find)
    else:
        with located(text):
            [find] = parse(text, {})
            assert isinstance(find, Find)
            knowledge, method, tables = train(find)
    sources = {table: rows.sql_query() for table, rows in tables.items()}
    client.atomically([*dropping, *writing.storing(Model(place, knowledge, text, sources, catalog.read), method)])


def _refuse_unwritable(place: Place, model: ModelName, client: Client) -> None:
    named = f"lower(database_name) = lower({literal(place.database)})"
    found = client.rows(f"SELECT readonly OR internal FROM duckdb_databases() WHERE {named}")
    if found != [(False,)]:
        fault = "is read-only" if found else "is not attached"
        raise StatementError(f"The database {place.database} {fault}, so its models cannot change.", model.position)
