"""Statements that learn from a list of text, such as `terms(body)`."""

from collections.abc import Collection
from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare.values import is_terms
from dbmine.quoting import listed
from dbmine.tasks.sources import sources_of
from dbmine.tasks.task import Request

_NOT_FOR_TERMS = ("distance", "scaling", "power", "band", "degree", "gamma")


def terms_of(request: Request) -> Column | None:
    """The list of text that is named, or is the only attribute."""
    columns = request.listed(Clause.RELATED_TO)
    if not any(map(is_terms, columns)):
        return None
    if len(columns) == 1:
        return columns[0]
    for column, source in sources_of(request).items():
        if is_terms(column) and source.is_named:
            raise request.refuse(
                f"A list of text, such as {column.name}, must be the only attribute. "
                "Make one list of them all, as in terms(title) || terms(body) || ['city=' || city].",
                Clause.RELATED_TO,
            )
    return None


def for_terms(request: Request, methods: Collection[str]) -> Request:
    """With the first of the methods, unless it names another of them."""
    if Clause.USING not in request.find.clauses:
        request = replace(request, algorithm=next(iter(methods)))
    if request.algorithm not in methods:
        message = f"{request.algorithm} cannot learn from a list of text. Write USING {listed(methods)}."
        raise request.refuse(message, Clause.USING)
    for setting in filter(request.is_given, _NOT_FOR_TERMS):
        if request.settings[setting] != "cosine":
            message = f"{setting} does not apply to a list of text, whose terms are weighted and compared by cosine."
            raise request.refuse(message, setting)
    if request.settings.get("kernel") not in (None, "linear"):
        raise request.refuse("For a list of text, the kernel is linear.", "kernel")
    return request
