"""Characteristic and discriminant rules: generalized rows with their weights, as a table, as rules or as a crosstab."""

from collections.abc import Sequence

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Sql, Step
from dbmine.quoting import aliased, listed, literal, sql
from dbmine.tasks.description.aggregates import Part, added_up, aggregates_of
from dbmine.tasks.description.induction import OUT, induction_steps
from dbmine.tasks.task import Findings, Request

_ALL = "'all'"


def plan_description(compares: bool, request: Request) -> Findings:
    columns, aggregates = request.listed(Clause.RELATED_TO), aggregates_of(request)
    parts = [part for each in aggregates for part in each.parts]
    classes, class_value = _classes(request) if compares else ((), "NULL::VARCHAR")
    steps = induction_steps(request, classes, class_value, parts)
    steps += [*_empty_classes(request), _weighed(request, len(columns), parts, compares)]
    totals = (f"part{at}" for at in range(len(parts)))
    described = {each.name: f"general[{at}]" for at, each in enumerate(columns, 1)}
    if request.display == "rules":
        described = {"rule": _rule([each.name for each in columns], compares)}
    measured = {"count": "size", "t_weight": "t_weight"} | ({"d_weight": "d_weight"} if compares else {})
    request.refuse_clash(
        [*["class"] * compares, *described, *measured, *(each.name for each in aggregates)],
        advice="Give it another name with AS.",
    )
    selected = ({"class": "class"} if compares else {}) | described | measured
    selected |= {each.name: each.value([next(totals) for _ in each.parts]) for each in aggregates}
    turn = (
        f"list_position([{listed(literal(word.text) for word, _ in request.find.classes)}]::VARCHAR[], class::VARCHAR)"
    )
    place = f"(totalled, {turn}, class, -size, general)"
    noise = request.settings["noise"].as_integer_ratio()
    found = f"SELECT _group, {place} AS _place, {aliased(selected)}"
    is_kept = f"size::HUGEINT * {noise[1]} >= of_class * {noise[0]}"
    steps.append(Sql("_found", f"{found}\nFROM _weighed, (FROM _levels) WHERE {is_kept}"))
    return Findings(tuple(steps), columns=tuple(selected), has_analysis=True, surveys_rows=True)


def _classes(request: Request) -> tuple[Sequence[str], str]:
    """A row is in every class whose condition it meets. A class with no condition has the rest."""
    target, named = request.single(Clause.ACCORDING_TO), request.find.classes
    if bool(target) == bool(named) or (named and Clause.FOR not in request.find.clauses):
        message = "A comparison needs either FOR a WHERE … IN CONTRAST TO b WHERE …, or ACCORDING TO a column."
        raise request.refuse(message, Clause.ACCORDING_TO)
    if target:
        return [target.sql], target.sql + "::VARCHAR" * (request.display == "crosstab")
    if len({word.text for word, _ in named}) < len(named):
        raise request.refuse("Two classes have the same name.", Clause.IN_CONTRAST_TO)
    columns = [column.sql for column in request.listed(Clause.FOR)]
    conditions, rest = iter(columns), f"NOT coalesce({' OR '.join(columns)}, false)"
    names = listed(
        f"CASE WHEN {next(conditions) if condition else rest} THEN {literal(word.text)} END"
        for word, condition in named
    )
    return columns, f"unnest(list_filter([{names}], lambda own: own IS NOT NULL))"


def _empty_classes(request: Request) -> list[Step]:
    names = listed(literal(word.text) for word, _ in request.find.classes)
    query = (
        f"SELECT false, 'No row is in the class ' || own || '.' FROM unnest([{names}]) names(own) "
        "WHERE own NOT IN (SELECT class FROM _general)"
    )
    return [Check("_empty_classes", query)] if names else []


def _weighed(request: Request, attributes: int, parts: Sequence[Part], compares: bool) -> Sql:
    """A crosstab also has the totals of each value of each attribute, of each class, and of all classes."""
    cells = "SELECT *, 0 AS totalled, false AS is_all FROM _general"
    if request.display == "crosstab":
        kept = f"CASE WHEN totalled = 0 OR place = totalled THEN {_unlike_all('own')} ELSE {_ALL} END"
        cells = sql(
            """
            SELECT _group, CASE WHEN is_all THEN {all} ELSE {own_class} END AS class, totalled, is_all,
                   list_transform(general, lambda own, place: {kept}) AS general, sum(size)::BIGINT AS size{parts}
            FROM _general, unnest({margins}) margins(totalled), unnest([false{all_classes}]) classes(is_all)
            GROUP BY ALL
            """,
            all=_ALL,
            kept=kept,
            own_class=_unlike_all("class"),
            parts=added_up(parts),
            margins=[0, *range(1 if attributes > 1 else 2, attributes + 2)],
            all_classes=", true" * compares,
        )
    query = sql(
        """
        SELECT *, sum(size) OVER (PARTITION BY _group, totalled, is_all, class) AS of_class, size::DOUBLE / of_class
            AS t_weight,
               size::DOUBLE / sum(size) OVER (PARTITION BY _group, totalled, is_all, general) AS d_weight
        FROM ({cells})
        """,
        cells=cells,
    )
    return Sql("_weighed", query)


def _unlike_all(value: str) -> str:
    """A value that is spelt as totals are marked goes in quotes, and so does one that is spelt like that."""
    return f"""CASE WHEN trim({value}, '"') = {_ALL} THEN '"' || {value} || '"' ELSE {value} END"""


def _rule(names: Sequence[str], compares: bool) -> str:
    conditions = listed(
        f"CASE WHEN levels[{at}] < {OUT} THEN {literal(own)} || coalesce(' = ' || general[{at}], ' IS NULL') END"
        for at, own in enumerate(names, 1)
    )
    body = f"coalesce(nullif(concat_ws(' AND ', {conditions}), ''), 'any row')"
    if not compares:
        return f"{body} || printf(' [t: %.1f%%]', 100 * t_weight)"
    return f"concat({body}, ' => ', class, printf(' [t: %.1f%%, d: %.1f%%]', 100 * t_weight, 100 * d_weight))"
