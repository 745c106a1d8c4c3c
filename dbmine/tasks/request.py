"""Checks a statement against its task's declaration, and works out its input."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause, Expression, Find, Verb
from dbmine.plan import Column
from dbmine.quoting import listed
from dbmine.tasks.displays import without_picture
from dbmine.tasks.registry import MODEL_TASKS, task_named
from dbmine.tasks.settings import Setting, SettingValue, whole
from dbmine.tasks.task import UNIVERSAL_CLAUSES, Request, Task

# Clauses whose expressions are one column each of the input, after those of RELATED TO.
_COLUMN_CLAUSES = (
    Clause.LABELED_BY,
    Clause.ACCORDING_TO,
    Clause.WEIGHTED_BY,
    Clause.OVER,
    Clause.PER,
    Clause.FOR_EACH,
    Clause.FOR,
)
_ONE_COLUMN_CLAUSES = (Clause.LABELED_BY, Clause.ACCORDING_TO, Clause.WEIGHTED_BY, Clause.OVER)
_OWN, _OWN_END = "_dbmine_own_", "_dbmine_end_of_own"  # mark the columns that a result of rows keeps
_TOP = Setting("TOP", whole(1), "")


def checked(find: Find) -> Request:
    task = MODEL_TASKS.get(find.verb) or task_named(find.knowledge, find.position)
    if find.verb is Verb.EVALUATE and not task.is_evaluable:
        raise StatementError(f"{task.name} predicts nothing that EVALUATE FIND could test.", find.position)
    find, picture = without_picture(find, task)
    for clause, position in find.clauses.items():
        if clause not in UNIVERSAL_CLAUSES - task.lacks and clause not in task.clauses:
            raise StatementError(
                f"{task.name} takes no {clause.value}. HELP {task.name} lists what it takes.", position
            )
    if Clause.FROM not in find.clauses and Clause.FROM not in task.lacks:
        raise StatementError("FIND needs a FROM clause, to say which rows to mine.", find.position + len(find.text))
    for clause, expression in _single_columns(find, task):
        if expression.has_star:
            raise StatementError(f"{clause.value} needs its columns named one by one.", expression.position)
        if clause in _ONE_COLUMN_CLAUSES and expression is not find.listed(clause)[0]:
            raise StatementError(f"{clause.value} takes one expression.", expression.position)
    if find.item_measures and (Clause.ANALYZE not in task.clauses or task.keeps_rows or task.aggregates):
        first = find.item_measures[0]
        raise StatementError(f"{first.function}() is about items, and {task.name} has none.", first.value.position)
    known = [*task.columns, *task.measures]
    for clause in (Clause.ANALYZE, Clause.TOP) if task.measures and not (task.displays or task.aggregates) else ():
        for measure in find.listed(clause):
            is_bare = (measure.names == (measure.text,) or measure.text.isdigit()) and measure.text.lower() not in known
            if is_bare and not any(
                measure.text in (*each.names, each.alias) for each in find.listed(Clause.ANALYZE) if each.alias
            ):
                advice = did_you_mean(measure.text, known) or f" HELP {task.name} lists them."
                raise StatementError(f"{task.name} has no measure {measure.text}.{advice}", measure.position)
    top = None if find.top is None else cast(int, _TOP.read(find.top))
    algorithm = _choice(find, Clause.USING, task.algorithms, f"{task.name} has no algorithm")
    settings = _settings(find, task)
    if Clause.USING not in find.clauses:
        algorithm = task.algorithm_for(settings) or algorithm
    return Request(find, task, algorithm, settings, top, picture=picture)


def input_query(request: Request) -> str:
    """The only SQL that reads the user's tables."""
    find, task = request.find, request.task
    related = [expression.sql for expression in find.listed(Clause.RELATED_TO)] or ["*"]
    others = [expression.sql for _, expression in _single_columns(find, task)]
    own = []
    if request.task.keeps_rows and find.grouping:
        keys = (
            each.sql for each in find.grouping if not re.fullmatch(r"(?i)all|\d+|(rollup|cube|grouping)\b.*", each.text)
        )
        own = [*keys, f"NULL AS {_OWN_END}"]
    elif request.task.keeps_rows and find.listed(Clause.RELATED_TO):
        own = [f"COLUMNS(*) AS '{_OWN}\\0'", f"NULL AS {_OWN_END}"]
    return f"SELECT {listed(own + related + others)}\n{find.sql(Clause.FROM) or 'FROM (SELECT 1)'}"


def with_input(request: Request, schema: Sequence[Column]) -> Request:
    """The request with the columns of its input query, shared out among the clauses."""
    find, singles = request.find, _single_columns(request.find, request.task)
    schema = [replace(column, sql=f"c{index}") for index, column in enumerate(schema)]
    end = next((at for at, column in enumerate(schema) if column.name == _OWN_END), -1)
    own, schema = schema[: max(end, 0)], schema[end + 1 :]
    related = schema[: len(schema) - len(singles)]
    columns: dict[Clause, tuple[Column, ...]] = {}
    for (clause, expression), column in zip(singles, schema[len(related) :], strict=True):
        columns[clause] = (*columns.get(clause, ()), replace(column, name=_name(expression, column, own + schema)))
    given = find.listed(Clause.RELATED_TO)
    if request.task.keeps_rows:  # the rows of a GROUP BY are its keys and what is mined of them
        keys = {f"{column.name}_1" for column in own}
        own += [column for column in related if column.name not in keys] if find.grouping or not given else []
        columns[Clause.FROM] = tuple(replace(column, name=column.name.removeprefix(_OWN)) for column in own)
        related = [replace(column, name=column.name[:-2]) if column.name in keys else column for column in related]
    if not request.task.takes_whole_rows and (not given or any(expression.has_star for expression in given)):
        taken = {name.lower() for _, expression in singles for name in expression.names}
        taken -= {(expression.alias or expression.text).lower() for expression in given}
        related = [column for column in related if column.name.lower() not in taken]
    if not related:
        raise request.refuse("No column is left to mine: other clauses name them all.", Clause.RELATED_TO)
    return replace(request, columns={Clause.RELATED_TO: tuple(related), **columns})


def _single_columns(find: Find, task: Task) -> list[tuple[Clause, Expression]]:
    """The values of item measures go under SUCH THAT, wherever they stand."""
    columns = [(clause, expression) for clause in _COLUMN_CLAUSES for expression in find.listed(clause)]
    columns += [(Clause.ANALYZE, each.call[1]) for each in find.listed(Clause.ANALYZE) if each.call and task.aggregates]
    return columns + [(Clause.SUCH_THAT, measure.value) for measure in find.item_measures]


def _name(expression: Expression, column: Column, schema: Sequence[Column]) -> str:
    """DuckDB renames a column that is selected twice. Undo that."""
    stem, _, suffix = column.name.rpartition("_")
    own = expression.alias or (expression.names[-1] if expression.names else "")
    was_renamed = suffix.isdigit() and own.lower() != column.name.lower()
    return stem if was_renamed and any(other.name.lower() == stem.lower() for other in schema) else column.name


def _choice(find: Find, clause: Clause, choices: Collection[str], refusal: str) -> str:
    """The word of a clause, or else the first choice."""
    given = find.words.get(clause)
    if given is None:
        return next(iter(choices), "")
    if given.text.lower() not in choices:
        advice = did_you_mean(given.text, choices) or f" It has {listed(choices)}."
        raise StatementError(f"{refusal} {given.text}.{advice}", given.position)
    return given.text.lower()


def _settings(find: Find, task: Task) -> dict[str, SettingValue | None]:
    declared = {setting.name: setting for setting in task.settings}
    given: dict[str, SettingValue] = {}
    for word, value in find.settings:
        name = word.text.lower()
        if name not in declared:
            advice = did_you_mean(name, declared) or f" It has {listed(declared)}."
            raise StatementError(f"{task.name} has no setting {word.text}.{advice}", word.position)
        if name in given:
            raise StatementError(f"{name} is given twice.", word.position)
        given[name] = declared[name].read(value)
    return {name: given.get(name, setting.default) for name, setting in declared.items()}
