"""The rows go to one routine, which learns or cross-validates; its findings become the result's columns."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from dbmine.language.syntax import Clause, Verb
from dbmine.learners.methods import METHODS
from dbmine.models.shapes import CLASS, COUNT, NUMBER, TEXT, WHOLE, Shape, shape_named
from dbmine.plan import Column, Kernel, Routine, Sql, Step
from dbmine.prepare import types
from dbmine.prepare.groups import GROUPS, ROWS
from dbmine.prepare.values import kind_of, training_value
from dbmine.quoting import listed, literal, name
from dbmine.tasks.prediction.settings import check_settings
from dbmine.tasks.sources import source_of, sources_of
from dbmine.tasks.task import Findings, Request

FOUND = {"found": {"place": "BIGINT", "texts": "VARCHAR[]", "numbers": "DOUBLE[]"}}
LEARN = Routine("learn", "dbmine.learners.routines:learn", None, FOUND)
CROSS_VALIDATE = Routine("cross_validate", "dbmine.learners.routines:cross_validate", None, FOUND)
# Its other outputs are rows of the catalog's tables. It never runs inline, which would need their types.
_STORE = Routine(
    "store", LEARN.function, None, FOUND | {table: {} for table in ("columns", "parts", "parameters", "figures")}
)


def plan_prediction(has_classes: bool | None, request: Request) -> Findings:
    """With None, the target's type decides."""
    target, find = _target(request, has_classes), request.find
    is_kind_open = has_classes is None
    has_classes = not types.is_number(target.type) if has_classes is None else has_classes
    check_settings(request, has_classes)
    attributes, notices = _attributes(request, target)
    table = _table(request, has_classes)
    shape = shape_named(table, has_classes)
    sources, own = sources_of(request), source_of(request, Clause.ACCORDING_TO, target)
    values = {column.sql: training_value(column.sql, kind) for column, kind in attributes.items()}
    values |= {"target": _target_value(target, has_classes), **dict(_other_values(request))}
    options: dict[str, object] = {
        "method": request.algorithm,
        "shape": shape,
        "attributes": [
            (column.sql, column.name, sources[column].sql, kind, sources[column].subject)
            for column, kind in attributes.items()
        ],
        "target": (target.name, own.sql, target.type if has_classes else "DOUBLE", own.subject),
        "may_be_ids": [column.sql for column in attributes if not sources[column].is_named],
        "settings": {name: _plain(value) for name, value in request.settings.items()} | {"is_kind_open": is_kind_open},
    }
    if find.verb is Verb.EVALUATE:
        routine, options["table"] = CROSS_VALIDATE, table
    else:
        routine, options["is_stored"] = _STORE if request.is_stored else LEARN, request.is_stored
    steps: tuple[Step, ...] = (
        Sql("_cases", f"SELECT _group, {listed(f'{value} AS {name}' for name, value in values.items())} FROM {ROWS}"),
        Kernel("_learnt", routine, "_cases", tuple(values), options=options),
        *(_stored_steps(request) if request.is_stored else ()),
        found_step("_learnt_found", shape, target.type, request.single(Clause.WEIGHTED_BY)),
    )
    knowledge = "classification" if has_classes else "regression"
    return Findings(steps, notices, columns=tuple(shape), knowledge=knowledge)


def found_step(source: str, shape: Shape, class_type: str, weight: Column | None) -> Sql:
    """From a routine's lists of texts and of numbers to typed columns."""
    is_whole = weight is None or types.is_whole(weight.type)
    forms = {TEXT: "{}", CLASS: "try_cast({} AS {})", WHOLE: "{}::BIGINT", NUMBER: "{}"}
    forms[COUNT] = forms[WHOLE if is_whole else NUMBER]
    columns, used = [], {"texts": 0, "numbers": 0}
    for column, kind in shape.items():
        holder = "texts" if kind in (TEXT, CLASS) else "numbers"
        used[holder] += 1
        columns.append(f"{forms[kind].format(f'{holder}[{used[holder]}]', class_type)} AS {name(column)}")
    return Sql("_found", f"SELECT _group, place AS _place, {listed(columns)} FROM {source}")


def weight_value(request: Request) -> Iterator[tuple[str, str]]:
    if weight := request.number(Clause.WEIGHTED_BY):
        yield "weight", f"{weight.sql}::DOUBLE"


def _target(request: Request, has_classes: bool | None) -> Column:
    target = request.single(Clause.ACCORDING_TO)
    if target is None:
        raise request.refuse(f"{request.task.name} needs ACCORDING TO, to say what to predict.", Clause.ACCORDING_TO)
    if has_classes is False and not types.is_number(target.type) and target.type != '"NULL"':
        advice = (
            "For classes, write FIND CLASSIFICATION; otherwise convert it, as with try_cast(… AS DOUBLE) or epoch(…)."
        )
        raise request.refuse(
            f"REGRESSION predicts a number, and {target.name} is {target.type}. {advice}", Clause.ACCORDING_TO
        )
    if kind_of(target) is None:
        raise request.refuse(f"A class is one value, and {target.name} is {target.type}.", Clause.ACCORDING_TO)
    return target


def _target_value(target: Column, has_classes: bool) -> str:
    if not has_classes:
        return f"{target.sql}::DOUBLE"
    is_plain = target.type == "BOOLEAN" or (types.is_whole(target.type) and types.is_narrow(target.type))
    return target.sql if is_plain else f"{types.present(target.sql, target.type)}::VARCHAR"


def _attributes(request: Request, target: Column) -> tuple[Mapping[Column, str], tuple[str, ...]]:
    """Each with its kind, and a notice of what is left out."""
    sources, kinds, others = sources_of(request), {}, []
    for column in request.listed(Clause.RELATED_TO):
        source = sources[column]
        if source.subject.lower() == source_of(request, Clause.ACCORDING_TO, target).subject.lower():
            continue
        if kind := kind_of(column):
            kinds[column] = "other" if source.is_cast_to_text else kind
        elif source.is_named:
            raise request.refuse(f"An attribute is one value, and {column.name} is {column.type}.", Clause.RELATED_TO)
        else:
            others.append(column.name)
    if not kinds:
        raise request.refuse("There is no attribute to predict from, besides the target.", Clause.RELATED_TO)
    return kinds, (f"Left out, as each row has several values: {listed(others)}.",) * bool(others)


def _other_values(request: Request) -> Iterator[tuple[str, str]]:
    yield from weight_value(request)
    if per := request.listed(Clause.PER):
        known = " AND ".join(f"{column.sql} IS NOT NULL" for column in per)
        yield "key", f"CASE WHEN {known} THEN hash({listed(column.sql for column in per)})::VARCHAR END"
    if over := request.single(Clause.OVER):
        if (kind := kind_of(over)) not in ("number", "moment", "instant", "time", "duration"):
            raise request.refuse(f"OVER needs a time or a number, and {over.name} is {over.type}.", Clause.OVER)
        yield "time", types.present(training_value(over.sql, kind), "DOUBLE")


def _table(request: Request, has_classes: bool) -> str:
    display, method = request.display, request.algorithm
    if request.find.verb is Verb.EVALUATE:
        if display == "tree" or (display and not has_classes):
            raise request.refuse(f"This EVALUATE has no {display} to display.", Clause.DISPLAY_AS)
        return display or "metrics"
    if display and (display != "tree" or method != "tree"):
        advice = "is for USING tree" if display == "tree" else "is a test's result: write EVALUATE FIND"
        raise request.refuse(f"DISPLAY AS {display} {advice}.", Clause.DISPLAY_AS)
    return display or (
        "importance" if request.settings.get("kernel") in ("rbf", "polynomial") else METHODS[method].shape
    )


def _stored_steps(request: Request) -> Iterator[Sql]:
    """One for each of the catalog's tables."""
    for clause in (Clause.SUCH_THAT, Clause.TOP, Clause.ORDER_BY, Clause.LIMIT):
        if clause in request.find.clauses:
            raise request.refuse(
                f"{clause.value} would not change what the model predicts. Put it after DESCRIBE MODEL.", clause
            )
    each, columns = request.listed(Clause.FOR_EACH), "SELECT * EXCLUDE (_group) FROM _learnt_columns"
    for position, column in enumerate(each):
        source = source_of(request, Clause.FOR_EACH, column).sql
        fields = {"role": "group", "position": position, "name": column.name, "source": source, "kind": column.type}
        columns += f"\nUNION ALL BY NAME SELECT {listed(f'{literal(value)} AS {key}' for key, value in fields.items())}"  # type: ignore[arg-type]
    yield Sql("_model_columns", columns)
    keys, groups = listed(f"{column.sql}::VARCHAR" for column in each), f" JOIN {GROUPS} USING (_group)" * bool(each)
    parts = f"SELECT _group AS part, [{keys}]::VARCHAR[] AS keys, method, form, classes FROM _learnt_parts{groups}"
    yield Sql("_model_parts", parts)
    for table in ("parameters", "figures"):
        yield Sql(f"_model_{table}", f"SELECT * RENAME (_group AS part) FROM _learnt_{table}")


def _plain(value: object) -> object:
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    return value
