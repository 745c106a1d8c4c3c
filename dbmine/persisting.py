"""The plain-SQL macros, stored in a database for clients that have no Python."""

import duckdb

from dbmine.catalog import macros
from dbmine.errors import Error
from dbmine.quoting import listed, literal, name
from dbmine.runners.client import Client
from dbmine.tasks.associations.live import apriori_macros

_MARK = "installed by dbmine"  # the comment that tells its macros from the user's
_NEED_PYTHON = ("dmql.sql",)
_STORED = """
    SELECT DISTINCT lower(function_name), function_type = 'table_macro', comment IS NOT DISTINCT FROM {mark}
    FROM duckdb_functions()
    WHERE database_name = current_database() AND schema_name = 'main' AND function_type LIKE '%macro' AND NOT internal
"""


def store(connection: duckdb.DuckDBPyConnection) -> None:
    """All or none. They replace those of an earlier install."""
    client = Client(connection, ({}, {}), {})
    schema, stored = _schema(client), client.rows(_STORED.format(mark=literal(_MARK)))
    scripts = [script for file, script in macros.scripts().items() if file not in _NEED_PYTHON]
    own = [macro for script in (*scripts, *apriori_macros()) for macro in macros.macros_in(script)]
    names, created = {macro.name for macro in own}, []
    for macro in own:
        created += [
            f"CREATE MACRO {schema}.{macro.definition}",
            f"COMMENT ON {_kind(macro.is_table)} {schema}.{macro.name} IS {literal(_MARK)}",
        ]
    if taken := sorted(macro for macro, _, is_ours in stored if macro in names and not is_ours):
        raise Error(f"The database has macros of its own named {listed(taken)}. Rename or drop them first.")
    client.atomically([*_dropping(client, schema), *created])


def uninstall(connection: duckdb.DuckDBPyConnection) -> None:
    """Remove the macros that `install(connection, persist=True)` stored. Models and all else stay."""
    client = Client(connection, ({}, {}), {})
    client.atomically(_dropping(client, _schema(client)))


def _schema(client: Client) -> str:
    query = "SELECT database_name, readonly FROM duckdb_databases() WHERE database_name = current_database()"
    database, is_read_only = client.look_up(query)
    if is_read_only:
        raise Error(f"The database {database} is read-only, so its macros cannot change.")
    return f"{name(database)}.main"


def _dropping(client: Client, schema: str) -> list[str]:
    stored = client.rows(_STORED.format(mark=literal(_MARK)))
    return [f"DROP {_kind(is_table)} {schema}.{name(macro)}" for macro, is_table, is_ours in stored if is_ours]


def _kind(is_table: bool) -> str:
    return "MACRO TABLE" if is_table else "MACRO"
