"""DEFINE and DROP HIERARCHY. Each is one transaction."""

from dbmine.catalog import hierarchies
from dbmine.catalog.hierarchies import Hierarchy, find_hierarchy, open_hierarchy
from dbmine.catalog.reading import Catalog
from dbmine.errors import DataError, StatementError
from dbmine.language.syntax import Defining, DropHierarchy, Span
from dbmine.runners.client import Client, held


def define(statement: Defining, client: Client, catalog: Catalog) -> None:
    name, old = statement.name, find_hierarchy(catalog, statement.name)
    if isinstance(statement, DropHierarchy):
        if old or not statement.if_exists:
            client.atomically(hierarchies.dropping(old or open_hierarchy(catalog, name)))
        return
    if old and not statement.replaces:
        raise StatementError(
            f"There is a hierarchy {name.name} already. Write DEFINE OR REPLACE HIERARCHY.", name.position
        )
    if levels := statement.levels:
        paths = client.read(hierarchies.paths_of_table(statement.query, len(levels)), held)
        for level, value, parents in client.rows(hierarchies.two_parents(paths.sql_query(), len(levels))):
            raise DataError(
                f"The {levels[level - 1]} '{value}' has two parents, '{parents[0]}' and '{parents[1]}'. "
                "If they are two things of one name, tell them apart with an expression."
            )
        members = hierarchies.members_of_table(paths.sql_query(), len(levels))
    else:
        members, count = hierarchies.members_of_sets(statement.members)
        levels = tuple(f"level {level}" for level in range(count))
    hierarchy = Hierarchy(catalog.place(name), levels, any(isinstance(each.child, Span) for each in statement.members))
    client.atomically(
        [*(hierarchies.dropping(old) if old else ()), *hierarchies.storing(hierarchy, statement.text, members)]
    )
