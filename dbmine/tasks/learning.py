"""The parts of a plan that all tasks share which hand a table's attributes to a learner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from dbmine.catalog.reading import Model
from dbmine.errors import did_you_mean
from dbmine.language.syntax import Clause
from dbmine.learners.methods import Method
from dbmine.models.shapes import CLASS, COUNT, COUNTS, FLAG, NUMBER, TEXT, TEXTS, WHOLE, Shape
from dbmine.plan import Column, Kernel, Routine, Sql, Step
from dbmine.prepare import types
from dbmine.prepare.groups import GROUPS, ROWS
from dbmine.prepare.values import TERMS, columns_read, is_terms, kind_of, training_value
from dbmine.quoting import listed, literal, name
from dbmine.tasks.sources import Source, source_of, sources_of
from dbmine.tasks.task import Request

FOUND = {"found": {"place": "BIGINT", "texts": "VARCHAR[]", "numbers": "DOUBLE[]"}}
# With the rows of the catalog's tables. Such a routine never runs inline, which would need their types.
STORED: dict[str, dict[str, str]] = FOUND | {table: {} for table in ("columns", "parts", "parameters", "figures")}


@dataclass(frozen=True)
class Inputs:
    """What a routine gets. A task adds its own values and options."""

    attributes: tuple[Column, ...]
    values: dict[str, str]  # SQL over `rows` for each column
    options: dict[str, Any]
    notices: tuple[str, ...]
    rows: str = ROWS

    def steps(self, routine: Routine, options: Mapping[str, object]) -> tuple[Step, Step]:
        """Later steps read the routine's output x as `_learnt_x`."""
        selected = listed(f"{value} AS {column}" for column, value in self.values.items())
        return (
            Sql("_cases", f"SELECT _group, {selected} FROM {self.rows}"),
            Kernel("_learnt", routine, "_cases", tuple(self.values), options={**self.options, **options}),
        )


def inputs_of(
    request: Request,
    target: Column | None,
    with_target: bool = False,
    sources: dict[Column, Source] | None = None,
    terms: Column | None = None,
) -> Inputs:
    """The target is no attribute, or with `with_target` the last. `terms` is the list of text that may be one."""
    sources, kinds, others = sources or sources_of(request), {}, []
    aim = source_of(request, Clause.ACCORDING_TO, target).subject.lower() if target else None
    for column, source in sources.items():
        if source.subject.lower() == aim:
            continue
        if kind := TERMS if column == terms else kind_of(column):
            kinds[column] = "other" if source.is_cast_to_text else kind
        elif source.is_named:
            message = f"An attribute is one value or a list of numbers, and {column.name} is {column.type}."
            message += " A list of text is for FIND CLASSIFICATION, CLUSTERS and ASSOCIATION RULES." * is_terms(column)
            raise request.refuse(message, Clause.RELATED_TO)
        else:
            others.append(column.name)
    if not kinds:
        raise request.refuse(
            f"There is no attribute to learn from{', besides the target' * bool(target)}.", Clause.RELATED_TO
        )
    if target and with_target:
        class_value(request, target)
        kinds[target], sources[target] = (
            str(kind_of(target)),
            replace(source_of(request, Clause.ACCORDING_TO, target), is_named=True),
        )
    options = {
        "attributes": [
            (each.sql, each.name, sources[each].sql, kind, sources[each].subject) for each, kind in kinds.items()
        ],
        "may_be_ids": [column.sql for column in kinds if not sources[column].is_named],
        "settings": plain_settings(request),
    }
    values = {column.sql: training_value(column.sql, kind) for column, kind in kinds.items()}
    notices = (f"Left out, as each row has several values: {listed(others)}.",) * bool(others)
    return Inputs(tuple(kinds), values, options, notices, request.rows)


def plain_settings(request: Request) -> dict[str, Any]:
    """As JSON can hold them."""
    return {name: _plain(value) for name, value in request.settings.items()}


def class_value(request: Request, target: Column) -> str:
    if kind_of(target) in (None, "vector"):
        raise request.refuse(f"A class is one value, and {target.name} is {target.type}.", Clause.ACCORDING_TO)
    is_plain = target.type == "BOOLEAN" or (types.is_whole(target.type) and types.is_narrow(target.type))
    return target.sql if is_plain else f"{types.present(target.sql, target.type)}::VARCHAR"


def weight_value(request: Request) -> dict[str, str]:
    weight = request.number(Clause.WEIGHTED_BY)
    return {"weight": f"{weight.sql}::DOUBLE"} if weight else {}


def refuse_others_settings(request: Request, methods: Mapping[str, Method]) -> None:
    for setting in (word.text.lower() for word, _ in request.find.settings):
        users = [name for name, method in methods.items() if setting in method.settings]
        if users and request.algorithm not in users:
            raise request.refuse(
                f"{request.algorithm} has no setting {setting}. It is for USING {listed(users)}.", setting
            )


def found_step(source: str, shape: Shape, class_type: str = "", weight: Column | None = None) -> Sql:
    """From a routine's lists of texts and of numbers to typed columns."""
    is_whole = weight is None or types.is_whole(weight.type)
    forms = {TEXT: "{}", CLASS: "try_cast({} AS {})", WHOLE: "{}::BIGINT", NUMBER: "{}"}
    forms |= {FLAG: "{}::BOOLEAN", TEXTS: "{}::VARCHAR[]", COUNTS: "{}::BIGINT[]"}
    forms[COUNT] = forms[WHOLE if is_whole else NUMBER]
    columns, used = [], {"texts": 0, "numbers": 0}
    for column, kind in shape.items():
        holder = "texts" if kind in (TEXT, CLASS, TEXTS, COUNTS) else "numbers"
        used[holder] += 1
        columns.append(f"{forms[kind].format(f'{holder}[{used[holder]}]', class_type)} AS {name(column)}")
    return Sql("_found", f"SELECT _group, place AS _place, {listed(columns)} FROM {source}")


def refuse_shaping(request: Request) -> None:
    for clause in (Clause.SUCH_THAT, Clause.TOP, Clause.ORDER_BY, Clause.LIMIT):
        if clause in request.find.clauses:
            message = f"{clause.value} would not change what the model does. Put it after APPLY or DESCRIBE MODEL."
            raise request.refuse(message, clause)


def stored_steps(request: Request) -> Iterator[Sql]:
    """One for each of the catalog's tables."""
    refuse_shaping(request)
    each, columns = request.listed(Clause.FOR_EACH), "SELECT * EXCLUDE (_group) FROM _learnt_columns"
    columns += column_rows("group", each, [source_of(request, Clause.FOR_EACH, column).sql for column in each])
    yield Sql("_model_columns", columns)
    keys, groups = listed(f"{column.sql}::VARCHAR" for column in each), f" JOIN {GROUPS} USING (_group)" * bool(each)
    parts = f"SELECT _group AS part, [{keys}]::VARCHAR[] AS keys, method, form, classes FROM _learnt_parts{groups}"
    yield Sql("_model_parts", parts)
    for table in ("parameters", "figures"):
        yield Sql(f"_model_{table}", f"SELECT * RENAME (_group AS part) FROM _learnt_{table}")


def column_rows(role: str, columns: Sequence[Column], sources: Sequence[str]) -> str:
    """What adds them to a query for a model's columns."""
    rows = ""
    for position, (column, source) in enumerate(zip(columns, sources, strict=True)):
        texts = {"role": role, "name": column.name, "source": source, "kind": column.type}
        fields = listed(f"{literal(text)} AS {field}" for field, text in texts.items())
        rows += f"\nUNION ALL BY NAME SELECT {position} AS position, {fields}"
    return rows


def needed_columns(request: Request, model: Model, roles: Sequence[str]) -> tuple[Column, ...]:
    """Those of the new rows that a model reads in these roles. The rows must have them."""
    given = {column.name.lower(): column for column in request.listed(Clause.RELATED_TO)}
    needed = [column for each in model.columns if each["role"] in roles for column in columns_read(each["source"])]
    if missing := [column for column in dict.fromkeys(needed) if column.lower() not in given]:
        spare = [column.name for key, column in given.items() if key not in map(str.lower, needed)]
        raise request.refuse(
            f"The model {model.place.model} needs the column{'s' * (len(missing) > 1)} {listed(missing)}, "
            f"which these rows lack.{did_you_mean(missing[0], spare)}",
            Clause.FROM,
        )
    return tuple(dict.fromkeys(given[column.lower()] for column in needed))


def _plain(value: object) -> object:
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    return value
