"""A routine fits what each attribute needs, and one query applies that. EXPLAIN writes the fit into the query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.language.syntax import Clause
from dbmine.language.tokens import tokenize
from dbmine.plan import Column, Fitting, Kernel, Routine, Sql, Step
from dbmine.prepare.groups import GROUPS, ROWS
from dbmine.prepare.transforms import ADDED, DROPPED, FITTED, Output, long_digits, projected
from dbmine.prepare.values import kind_of, new_column, training_value
from dbmine.quoting import listed, literal, sql, values
from dbmine.tasks.learning import class_value, inputs_of, refuse_shaping
from dbmine.tasks.sources import Source, source_of, sources_of
from dbmine.tasks.task import Findings, Request
from dbmine.tasks.transforms.expressions import as_written

FIT = Routine("fit", "dbmine.learners.transforms.routines:fit", None, {"fit": {"position": "INTEGER", **FITTED}})
FIT_GAPS = replace(FIT, name="fit_gaps", function=f"{FIT.function}_gaps")
_NEED_PLACES = frozenset({Clause.SUCH_THAT, Clause.TOP, Clause.ORDER_BY, Clause.LIMIT, Clause.ANALYZE})
_COLUMNS = {"_group": "INTEGER", **FIT.outputs["fit"]}


@dataclass(frozen=True)
class Transform:
    kinds: tuple[str, ...]  # of the columns that it takes
    outputs: Callable[[Request, Sequence[Column]], list[Output]]
    fitted: Callable[[Request, Sequence[Column]], Sequence[Column]] = lambda _, columns: columns

    def plan(self, request: Request) -> Findings:
        knowledge, columns = request.task.phrases[0], self._columns(request)
        _check(request, columns)
        fitted = self.fitted(request, columns)
        steps = [*_fitting(request, fitted, knowledge)] if fitted else [Sql("_learnt_fit", _as_rows([]))]
        outputs = self.outputs(request, columns)
        if request.is_stored:
            return Findings(
                (*steps, *_stored(request, fitted, outputs)),
                columns=("attribute", "position", *FITTED),
                knowledge=knowledge,
            )
        if request.display:
            return Findings(
                (*steps, _loadings(request, columns)),
                columns=("component", "variance", "share", "attribute", "loading"),
            )
        dropped = {each.name for each in outputs if each.kind == DROPPED}
        kept = {each.name: each.sql for each in request.listed(Clause.FROM) if each.name not in dropped}
        result = (*kept, *(each.name for each in outputs if each.kind == ADDED))
        request.refuse_clash(result)
        # A scan keeps its order by itself, and to number its rows DuckDB would use only one thread.
        is_scan = may_reread(request) and _NEED_PLACES.isdisjoint(request.find.clauses)
        own = {"_group": "_group", **({} if is_scan else {"_place": "_row"}), **kept}
        found = projected(ROWS, "FROM _learnt_fit", outputs, own, Clause.FOR_EACH in request.find.clauses)
        return Findings(
            (*steps, Sql("_found", found)),
            columns=result,
            ranking=() if is_scan else None,
            are_rows=True,
            surveys_rows=may_reread(request),
        )

    def _columns(self, request: Request) -> tuple[Column, ...]:
        """Those that RELATED TO names, and of the others those that suit it and are not named as ids are."""
        columns, own = [], {each.name.lower(): each.name for each in request.listed(Clause.FROM)}
        for column, source in sources_of(request).items():
            is_column = new_column(column.name).lower() == source.sql.lower() or _is_qualified(column, source, own)
            if not is_column or column.name.lower() not in own:
                message = (
                    f"{request.task.name} changes columns, and {source.subject} is none. Compute it in a subquery of "
                    "FROM."
                )
                raise request.refuse(message, Clause.RELATED_TO)
            if source.is_named and kind_of(column) not in self.kinds:
                raise request.refuse(
                    f"{request.task.name} cannot take {column.name}, which is {column.type}.", Clause.RELATED_TO
                )
            if source.is_named or (kind_of(column) in self.kinds and not is_named_as_id(column.name)):
                columns.append(replace(column, name=own[column.name.lower()]))
        if not columns:
            raise request.refuse(f"There is no column that {request.task.name} can take.", Clause.RELATED_TO)
        return tuple(columns)


def may_reread(request: Request) -> bool:
    """Whether the input is a stored table, and the same each time. A condition or an expression might be random."""
    find, target = request.find, request.single(Clause.ACCORDING_TO)
    if target and not source_of(request, Clause.ACCORDING_TO, target).sql:
        return False
    return len(tokenize(find.sql(Clause.FROM))) == len(tokenize(find.tables)) and request.scans_a_table


def _is_qualified(column: Column, source: Source, own: Mapping[str, str]) -> bool:
    """As in t.x, where FROM has no other x, and t is no column with a field x."""
    path = tokenize(source.subject)
    if len(path) != 3 or path[1].word != "." or path[0].identifier.lower() in own:
        return False
    return path[2].identifier.lower() == column.name.lower() and f"{column.name.lower()}_1" not in own


def _check(request: Request, columns: Sequence[Column]) -> None:
    method, settings, has_target = request.algorithm, request.settings, Clause.ACCORDING_TO in request.find.clauses
    if has_target != (method == "entropy") and method not in ("median", "mean", "mode"):
        raise request.refuse(
            f"USING {method} {'takes no' if has_target else 'needs'} ACCORDING TO.", Clause.ACCORDING_TO
        )
    if method == "entropy" and request.is_given("bins"):
        raise request.refuse("USING entropy finds the number of bins by itself.", "bins")
    if settings.get("smoothing") and (others := [each for each in columns if kind_of(each) != "number"]):
        raise request.refuse(
            f"smoothing is for numbers, and {others[0].name} is {others[0].type}. Write RELATED TO.", "smoothing"
        )
    if method == "pca" and settings["k"] > len(columns):
        raise request.refuse(
            f"k is {settings['k']}, and there are only {len(columns)} attributes. Give a lower one.", "k"
        )
    if request.is_stored and request.display:
        raise request.refuse("A stored transform has no other display.", Clause.DISPLAY_AS)


def _fitting(request: Request, columns: Sequence[Column], knowledge: str) -> tuple[Step, Step]:
    """Text is categories here even if it is all digits, as it must keep its type."""
    target = request.single(Clause.ACCORDING_TO)
    sources = {column.sql: source for column, source in sources_of(request).items()}
    own = {each: replace(sources[each.sql], is_cast_to_text=each.type == "VARCHAR") for each in columns}
    inputs = inputs_of(request, None, sources=own)
    if knowledge == "bins":
        inputs.values.update(
            {each.sql: training_value(as_written(each.sql, each), str(kind_of(each))) for each in columns}
        )
    for each in columns if request.algorithm in ("median", "mode") else ():
        inputs.values.update(long_digits(each))
    inputs.values.update({"target": class_value(request, target)} if target else {})
    options = {"transform": knowledge, "method": request.algorithm, "is_stored": request.is_stored}
    fills_gaps = knowledge == "imputation" and request.algorithm != "model" and not request.is_stored
    cases, kernel = inputs.steps(FIT_GAPS if fills_gaps else FIT, options)
    assert isinstance(kernel, Kernel)
    return cases, replace(
        kernel, fitting=Fitting(FIT, lambda rows, groups: [Sql("_learnt_fit", _as_rows(rows, groups))])
    )


def _as_rows(rows: Sequence[tuple[Any, ...]], groups: list[str] | None = None) -> str:
    """What was fitted, as a query. The rows have no `_group`, and come group by group."""

    def written(value: Any) -> str:
        return (
            f"[{listed(map(written, value))}]"
            if isinstance(value, list)
            else literal(repr(value) if isinstance(value, float) else value)
        )

    group, cells = -1, []
    for row in rows:
        group += row[0] == 1
        cells.append(f"({listed(map(written, (group, *row)))})")
    typed = listed(f"#{at}::{kind} AS {column}" for at, (column, kind) in enumerate(_COLUMNS.items(), 1))
    if groups and cells:
        names = f"[{listed(map(literal, groups))}]"
        return (
            f"SELECT g._group, f.* EXCLUDE (_group) FROM (SELECT {typed} FROM (VALUES {listed(cells)})) f "
            f"JOIN {GROUPS} g ON g._name = {names}[f._group + 1]"
        )
    return (
        f"SELECT {typed} FROM (VALUES {listed(cells)})"
        if cells
        else f"SELECT {typed} FROM ({values([[None] * len(_COLUMNS)])}) LIMIT 0"
    )


def _stored(request: Request, columns: Sequence[Column], outputs: Sequence[Output]) -> list[Step]:
    """The model's result is what was fitted."""
    refuse_shaping(request)
    rows = [("output", at, *output) for at, output in enumerate(outputs)]
    for at, column in enumerate(request.listed(Clause.FOR_EACH)):
        rows.append(("group", at, column.name, source_of(request, Clause.FOR_EACH, column).sql, column.type))
    names = f"[{listed(literal(each.name) for each in columns)}]::VARCHAR[]"
    return [
        Sql("_model_columns", f"FROM ({values(rows)}) columns(role, position, name, source, kind)"),
        Sql("_found", f"SELECT *, position AS _place, ({names})[position] AS attribute FROM _learnt_fit"),
    ]


def _loadings(request: Request, columns: Sequence[Column]) -> Sql:
    query = sql(
        """
        SELECT _group, (component, position) AS _place, component, matrix[1][component] AS variance,
               matrix[2][component] AS share, [{names}][position] AS attribute, numbers[2 + component] AS loading
        FROM _learnt_fit, range(1, {k} + 1) components(component)
        WHERE len(matrix) > 0
        """,
        names=listed(literal(each.name) for each in columns),
        k=request.settings["k"],
    )
    return Sql("_found", query)
