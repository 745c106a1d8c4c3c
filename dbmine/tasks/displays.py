"""DISPLAY AS: which table a statement mines, and which picture is drawn of it."""

from collections.abc import Collection
from dataclasses import replace

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause, Expression, Find, Verb
from dbmine.quoting import listed
from dbmine.tasks.pictures import CHART, VIEWS, View
from dbmine.tasks.task import Request, Task

_METHODS = {"reachability": "optics", "map": "som"}  # of clustering, for the pictures that only one has


def without_picture(find: Find, task: Task) -> tuple[Find, str | None]:
    """The statement that gives a picture's rows, and the name of the picture."""
    given = find.words.get(Clause.DISPLAY_AS)
    if given is None or not task.pictures:
        return find, None
    word = given.text.lower()
    if word in task.displays:
        return find, f"{word} {CHART}" if find.is_charted else None
    if word not in task.pictures:
        choices = [*task.displays, *task.pictures]
        advice = did_you_mean(word, choices) or f" It has {listed(choices)}."
        raise StatementError(f"{task.name} has no display {given.text}.{advice}", given.position)
    method = find.words.get(Clause.USING)
    if find.verb is Verb.FIND and word in _METHODS and (method and method.text.lower()) != _METHODS[word]:
        raise StatementError(f"DISPLAY AS {word} is for USING {_METHODS[word]}.", given.position)
    plain = replace(
        find,
        clauses={clause: at for clause, at in find.clauses.items() if clause is not Clause.DISPLAY_AS},
        words={clause: each for clause, each in find.words.items() if clause is not Clause.DISPLAY_AS},
    )
    return _analyzing(plain, ("position", "reachability"), given.position) if word == "reachability" else plain, word


def _analyzing(find: Find, measures: Collection[str], position: int) -> Find:
    given = find.listed(Clause.ANALYZE)
    lacking = [each for each in measures if each not in [measure.text.lower() for measure in given]]
    added = (Expression(each, each, position, names=(each,), unaliased=each) for each in lacking)
    return replace(
        find,
        clauses={Clause.ANALYZE: position, **find.clauses},
        expressions={**find.expressions, Clause.ANALYZE: (*given, *added)},
    )


def _whole(request: Request, view: View) -> View:
    """A tree's lines make sense only together and in order."""
    cuts = [clause for clause in (Clause.SUCH_THAT, Clause.TOP, Clause.ORDER_BY) if clause in request.find.clauses]
    if cuts and "tree" in view.needs.split():
        raise request.refuse(f"A tree is drawn whole, with no {cuts[0].value}. DISPLAY AS chart draws rules.", cuts[0])
    return view


def view_of(request: Request, columns: Collection[str]) -> View:
    """The picture that is asked for, or else the first that the result has the columns for."""
    task, prefix = request.task, request.settings.get("prefix") or ""
    wanted = f"{request.display} {CHART}" if request.display else request.picture or CHART
    own = {column.name for column in request.listed(Clause.FOR_EACH)}
    if request.find.verb is Verb.APPLY:
        own = {column.name for column in request.listed(Clause.RELATED_TO)}
    elif request.find.verb is Verb.FIND and not request.display:
        own |= {column.name for column in request.listed(Clause.FROM)}
    added = {column.removeprefix(prefix) for column in columns if column not in own}
    added |= {column for column in columns if column in task.columns and column not in own}
    fitting = [view for view in VIEWS.get(task.name, ()) if added.issuperset(view.needs.split())]
    for view in fitting:
        if view.name == wanted or (wanted == CHART and " " not in view.name):
            return _whole(request, view)
    others = dict.fromkeys(view.name for view in fitting if " " not in view.name and not request.display)
    if others:
        raise request.refuse(f"This result cannot be drawn as {wanted}. It has {listed(others)}.", Clause.DISPLAY_AS)
    raise request.refuse(f"This result of {task.name} has no picture. Show it as a table.", Clause.DISPLAY_AS)
