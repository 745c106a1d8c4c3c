"""From a statement and its rows to its picture."""

from dataclasses import replace
from functools import cache

from dbmine.catalog.reading import Catalog
from dbmine.display.pictures import Picture
from dbmine.language.syntax import (
    Clause,
    Find,
    Verb,
)
from dbmine.plan import Column
from dbmine.quoting import listed
from dbmine.runners import stepwise
from dbmine.runners.client import Client, Relation, held
from dbmine.tasks.displays import view_of
from dbmine.tasks.request import checked, input_query, with_input


def picture_of(find: Find, rows: Relation, client: Client, catalog: Catalog) -> Picture:
    """Drawn now, while the input and the caller's variables are as they were mined."""
    from dbmine.display.pictures.drawing import drawn, title_of
    from dbmine.display.pictures.subject import Subject

    query = input_query(checked(find))
    schema = stepwise.input_schema(query, client)
    request = with_input(replace(checked(find), given_catalog=catalog), schema)
    view = view_of(request, rows.columns)
    keys = [*request.listed(Clause.FOR_EACH), *request.listed(Clause.PER) * view.is_by_series]
    if find.model and find.verb is not Verb.EVALUATE_MODEL:
        groups = [each["name"] for each in request.model.columns if each["role"] == "group"]
        keys = keys or [Column(group, "", sql="NULL") for group in groups]
    numbered = f"FROM (\n{query}\n) input({listed(f'c{at}' for at in range(len(schema)))})"
    mined = cache(lambda: client.read(numbered, held))
    subject = Subject(
        lambda text: client.read_as_typed(text, None, None, lambda found: (found.columns, found.fetchall())),
        rows.sql_query(),
        dict(zip(rows.columns, map(str, rows.types), strict=True)),
        lambda: mined().sql_query(),
        request.columns,
        request.settings.get("prefix") or "",
    )
    title = title_of(view.title, subject, find.model)
    return Picture(rows, drawn(subject, view.drawer, title, [key for key in keys if key.name in rows.columns]))
