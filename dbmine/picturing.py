"""From a statement and its rows to its picture."""

from dbmine.display.pictures import Picture
from dbmine.language.syntax import (
    Clause,
    Verb,
)
from dbmine.plan import Column
from dbmine.runners.client import Client, Relation
from dbmine.tasks.displays import view_of
from dbmine.tasks.task import Request


def picture_of(request: Request, source: Relation, rows: Relation, client: Client) -> Picture:
    """`source` has the input query's rows."""
    from dbmine.display.pictures.drawing import drawn, title_of
    from dbmine.display.pictures.subject import Subject

    find = request.find
    view = view_of(request, rows.columns)
    keys = [*request.listed(Clause.FOR_EACH), *request.listed(Clause.PER) * view.is_by_series]
    if find.model and find.verb is not Verb.EVALUATE_MODEL:
        groups = [each["name"] for each in request.model.columns if each["role"] == "group"]
        keys = keys or [Column(group, "", sql="NULL") for group in groups]
    subject = Subject(
        lambda text: client.read_as_typed(text, None, None, lambda found: (found.columns, found.fetchall())),
        rows.sql_query(),
        dict(zip(rows.columns, map(str, rows.types), strict=True)),
        source.sql_query,
        request.columns,
        request.settings.get("prefix") or "",
    )
    title = title_of(view.title, subject, find.model)
    return Picture(rows, drawn(subject, view.drawer, title, [key for key in keys if key.name in rows.columns]))
