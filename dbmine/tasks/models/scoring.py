"""APPLY MODEL and EVALUATE MODEL."""

from collections.abc import Sequence
from dataclasses import replace

from dbmine.catalog import suggestions
from dbmine.catalog.reading import Model
from dbmine.errors import did_you_mean
from dbmine.language.syntax import Clause, Verb
from dbmine.models.shapes import shape_named
from dbmine.plan import Kernel, Routine, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import element_type
from dbmine.prepare.values import NEW, OWN_PREFIX, TRIMMED, category_code, columns_read, new_column, scoring_value
from dbmine.quoting import listed, literal, name
from dbmine.tasks.prediction.declarations import CLASS_DISPLAYS
from dbmine.tasks.prediction.plans import FOUND, found_step, weight_value
from dbmine.tasks.settings import FLAG, TEXT, Setting
from dbmine.tasks.task import Findings, Request, Task

_MEASURE = Routine("measure", "dbmine.learners.routines:measure", None, FOUND)
_SEARCH = Routine(
    "neighbours", "dbmine.learners.routines:search_neighbours", None, {"found": {"row": "BIGINT", "scores": "DOUBLE[]"}}
)
_NEW = "_new"


def _plan_apply(request: Request) -> Findings:
    model, prefix, with_reasons = request.model, request.settings["prefix"] or "", request.settings["reasons"]
    new = _new_rows(request, model, ("attribute", "group", "key", "item", "items"), {})
    if model.is_rules:
        _refuse_other_shape(request, model)
        if request.find.listed(Clause.TOP):
            raise request.refuse("Suggestions are ranked by their score. TOP k takes no BY here.", Clause.TOP)
        top, columns = (
            str(request.top or suggestions.TOP),
            suggestions.columns_of_suggestions(model, with_reasons, prefix),
        )
        _refuse_clash(request, columns)
        found = suggestions.suggested(model, _NEW, model.sources["result"], top, with_reasons, prefix)
        return Findings((new, Sql("_found", found)), columns=tuple(columns), ranking=(), has_top=True)
    predictor = model.predictor
    added = [prefix + column for column in predictor.outputs(with_reasons)]
    columns = [*(column.name for column in request.listed(Clause.RELATED_TO)), *added]
    _refuse_clash(request, columns)
    steps, scored = _scored(model, with_reasons)
    best = (f"{name(added[min(predictor.classes, 1)])} DESC NULLS LAST",) if request.top else ()
    found_rows = Sql("_found", predictor.applied(scored, with_reasons, prefix))
    return Findings((new, *steps, found_rows), columns=tuple(columns), ranking=best)


def _plan_evaluate(request: Request) -> Findings:
    model = request.model
    carried = {"_group": "_group", **dict(weight_value(request))}
    new = _new_rows(request, model, ("attribute", "group", "target", "key", "item", "items"), carried)
    if model.is_rules:
        for clause in {Clause.FOR_EACH, Clause.WEIGHTED_BY, Clause.DISPLAY_AS} & request.find.clauses.keys():
            raise request.refuse(f"Association rules are recounted with no {clause.value}.", clause)
        found = Sql("_found", suggestions.recounted(model, _NEW, model.sources["result"]))
        columns = ("antecedent", "consequent", "support", "confidence", "lift", "count")
        return Findings((new, found), columns=columns, ranking=("lift DESC NULLS LAST", *columns[:2]))
    from dbmine.models.predictor import CHOICE
    from dbmine.models.row_model import SCORE

    predictor, target = model.predictor, model.predictor.target
    if request.display and not predictor.classes:
        raise request.refuse(
            f"DISPLAY AS {request.display} is for classes, and this model predicts a number.", Clause.DISPLAY_AS
        )
    table = request.display or "metrics"
    shape = shape_named(table, bool(predictor.classes))
    actual = scoring_value(target.source, "number", (), target.name)
    if predictor.classes:
        typed = f"coalesce(try_cast({target.source} AS {target.kind})::VARCHAR, {target.source}::VARCHAR)"
        known = f"[{listed(map(literal, target.categories))}][{category_code(target.source, target.categories, target.name)} + 1]"
        actual = f"coalesce({known}, nullif({TRIMMED.format(typed)}, ''))"
    values = {"target": actual, "score": f"{SCORE}::DOUBLE{'[]' * (predictor.classes > 2)}", "choice": CHOICE}
    values |= {column: f"_dbmine_{column}" for column in carried}
    options = {"table": table, "shape": shape, "name": target.name, "classes": target.categories}
    options |= {"prior": predictor.prior.tolist(), "cutoff": predictor.cutoff, "cost": predictor.cost}  # type: ignore[dict-item]
    steps, scored = _scored(model, with_reasons=False)
    steps += [
        Sql(
            "_outcomes",
            f"SELECT {listed(f'{value} AS {column}' for column, value in values.items())} FROM ({scored}) {NEW}",
        ),
        Kernel(
            "_measured",
            _MEASURE,
            "_outcomes",
            tuple(column for column in values if column != "_group"),
            options=options,
        ),
        found_step("_measured_found", shape, target.kind, request.single(Clause.WEIGHTED_BY)),
    ]
    return Findings((new, *steps), columns=tuple(shape))


def _new_rows(request: Request, model: Model, roles: Sequence[str], carried: dict[str, str]) -> Sql:
    """The rows under their own names. They must have the model's columns in these roles."""
    columns = request.listed(Clause.RELATED_TO)
    names = {column.name.lower(): column.name for column in columns}
    needed = [column for each in model.columns if each["role"] in roles for column in columns_read(each["source"])]
    for column in (column for column in columns if column.name.startswith(OWN_PREFIX)):
        raise request.refuse(f"Scoring uses names that begin with {OWN_PREFIX}. Rename {column.name}.", Clause.FROM)
    if missing := [column for column in dict.fromkeys(needed) if column.lower() not in names]:
        spare = [column for key, column in names.items() if key not in map(str.lower, needed)]
        raise request.refuse(
            f"The model {model.place.model} needs the column{'s' * (len(missing) > 1)} {listed(missing)}, "
            f"which these rows lack.{did_you_mean(missing[0], spare)}",
            Clause.FROM,
        )
    selected = [f"{column.sql} AS {name(column.name)}" for column in columns]
    selected += [f"{value} AS _dbmine_{column}" for column, value in carried.items()]
    return Sql(_NEW, f"SELECT {listed(selected)} FROM {ROWS}")


def _refuse_other_shape(request: Request, model: Model) -> None:
    item = suggestions.item_of(model)
    for column in request.listed(Clause.RELATED_TO):
        is_item = new_column(column.name).lower() == item["source"].lower()
        if is_item and bool(element_type(column.type)) != (item["role"] == "items"):
            shape = "a list of items" if item["role"] == "items" else "one item"
            raise request.refuse(
                f"The model needs {shape} in each row of {column.name}, which is {column.type}.", Clause.FROM
            )


def _refuse_clash(request: Request, columns: Sequence[str]) -> None:
    names = [column.lower() for column in columns]
    for column in (column for at, column in enumerate(columns) if names.index(names[at]) < at):
        raise request.refuse(f"The rows have a column {column} already. Write WITH prefix 'x_'.", Clause.FROM)


def _scored(model: Model, with_reasons: bool) -> tuple[list[Step], str]:
    """The steps that the scoring query needs, and that query."""
    from dbmine.models.forms.form import FOUND as FOUND_BY_KERNEL
    from dbmine.models.row_model import PART

    predictor = model.predictor
    if not predictor.needs_kernel:
        return [], predictor.scored(predictor.prepared(_NEW), with_reasons)
    options = {
        "typicals": [each.typical for each in predictor.attributes] if with_reasons else None,
        "parts": [each["part"] for each in model.parts],
    }
    steps: list[Step] = [
        Sql("_prepared", f"SELECT *, row_number() OVER () AS _dbmine_row FROM ({predictor.prepared(_NEW)})"),
        Sql(
            "_points",
            f"SELECT 0 AS _group, _dbmine_row AS row, {PART} AS part, {listed(predictor.values)} FROM _prepared",
        ),
        Sql("_stored", f"SELECT list(p) AS parameters FROM ({model.sources['model_parameters']}) p"),
        Kernel("_near", _SEARCH, "_points", ("row", "part", *predictor.values), options=options, constants="_stored"),
    ]
    near = (
        f"SELECT p.*, n.scores AS {FOUND_BY_KERNEL} FROM _prepared p LEFT JOIN _near_found n ON n.row = p._dbmine_row"
    )
    return steps, predictor.scored(f"{near} ORDER BY p._dbmine_row ASC", with_reasons)


APPLY = Task(
    phrases=(Verb.APPLY.value.lower(),),
    help="every row with its prediction, or each basket's next items",
    example="APPLY MODEL grades TO students WHERE major = 'CS' WITH reasons true",
    clauses={},
    settings=(
        Setting(
            "reasons", FLAG, "adds why: the conditions that a row met, or the attributes that moved it most", False
        ),
        Setting("prefix", TEXT, "goes before the names of the added columns"),
    ),
    algorithms={},
    columns={
        "prediction": "the class or the number",
        "probability": "of the positive one of two classes, or else of the predicted one",
        "probabilities": "with over two classes: each one's",
        "reasons": "a list of texts",
    },
    ranking=(),
    is_ranked=False,
    routines=(_SEARCH,),
    plan=_plan_apply,
    lacks=frozenset({Clause.FOR_EACH, Clause.USING}),
    takes_whole_rows=True,
)

EVALUATE = replace(
    APPLY,
    phrases=(Verb.EVALUATE_MODEL.value.lower(),),
    help="how well a model predicts these rows",
    example="EVALUATE MODEL grades ON students",
    clauses={Clause.WEIGHTED_BY: "how much each row counts", Clause.DISPLAY_AS: "another table than the metrics"},
    settings=(),
    columns={"metric": "what was measured", "value": "for the model", "baseline": "for always guessing"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(_MEASURE,),
    plan=_plan_evaluate,
    displays=CLASS_DISPLAYS,
    lacks=frozenset({Clause.USING, Clause.WITH}),
)
