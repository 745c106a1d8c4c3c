"""APPLY MODEL and EVALUATE MODEL."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dbmine.catalog import successors, suggestions, transforms
from dbmine.catalog.reading import CLUSTERS, OUTLIERS, RECOMMENDATIONS, RULES, SEQUENTIAL_RULES, Model
from dbmine.language.syntax import Clause, Verb
from dbmine.models.shapes import shape_named
from dbmine.plan import Kernel, Local, Routine, Sql, Step, Tally
from dbmine.prepare.transforms import ADDED, DROPPED
from dbmine.prepare.types import element_type
from dbmine.prepare.values import NEW, OWN_PREFIX, TRIMMED, category_code, new_column, scoring_value
from dbmine.quoting import let, listed, literal, name
from dbmine.tasks.learning import FOUND, class_value, found_step, needed_columns, weight_value
from dbmine.tasks.prediction.declarations import CLASS_DISPLAYS
from dbmine.tasks.recommendations import stored as recommending
from dbmine.tasks.settings import FLAG, PREFIX, Setting
from dbmine.tasks.similarity.cases import scoring_series
from dbmine.tasks.task import Findings, Request, Task

_MEASURE = Routine("measure", "dbmine.learners.routines:measure", None, FOUND)
_SEARCH = Routine(
    "neighbours", "dbmine.learners.stored:search", None, {"found": {"row": "BIGINT", "scores": "DOUBLE[]"}}
)
_JUDGE = Routine("judge", "dbmine.learners.stored:judge", None, FOUND)
_NEW = "_new"


def _plan_apply(request: Request) -> Findings:
    model, prefix, with_reasons = request.model, request.settings["prefix"] or "", request.settings["reasons"]
    if model.header.knowledge == RECOMMENDATIONS:
        findings = recommending.plan_applying(request, _new_rows(request, model, ("key",), {}))
        return replace(findings, key=_key(request, model))
    new = _new_rows(request, model, ("attribute", "group", "key", "item", "items", "time", "output"), {})
    if model.is_transform:
        return _transformed(request, model, new)
    if model.is_rules:
        _refuse_other_shape(request, model)
        if request.find.listed(Clause.TOP):
            raise request.refuse("Suggestions are ranked by their score. TOP k takes no BY here.", Clause.TOP)
        top, columns = (
            str(request.top or suggestions.TOP),
            suggestions.columns_of_suggestions(model, with_reasons, prefix),
        )
        request.refuse_clash(columns)
        steps = (new, *_suggested(model, top, with_reasons, prefix))
        return Findings(steps, columns=tuple(columns), ranking=(), has_top=True, key=_key(request, model))
    scorer = model.row_model
    if with_reasons and model.header.knowledge == CLUSTERS:
        raise request.refuse("What sets each cluster apart is in DESCRIBE MODEL, and not in reasons.", "reasons")
    with_reasons = with_reasons or (model.header.knowledge == OUTLIERS and bool(request.top))
    outputs = scorer.outputs(with_reasons)
    columns = [*(column.name for column in request.listed(Clause.RELATED_TO)), *(prefix + each for each in outputs)]
    request.refuse_clash(columns)
    scoring, scored = _scored(model, with_reasons)
    measure = "probability" if "probability" in outputs else next(iter(outputs))
    best = (f"{name(prefix + measure)} DESC NULLS LAST",) if request.top else ()
    found_rows = Sql("_found", scorer.applied(scored, with_reasons, prefix))
    return Findings((new, *scoring, found_rows), columns=tuple(columns), ranking=best)


def _suggested(model: Model, top: str, with_reasons: bool, prefix: str) -> list[Step]:
    arguments = model, _NEW, model.sources["result"], top, with_reasons, prefix
    if model.header.knowledge != RULES:
        return [Local("_found", successors.suggested(*arguments))]
    uses = Tally("_item_uses", suggestions.item_uses(model, _NEW))
    return [uses, Local("_found", suggestions.suggested(*arguments, uses.name))]


def _key(request: Request, model: Model) -> tuple[str, ...]:
    """SQL over the input for whose basket, sequence or ratings a row is of."""
    row = listed(f"{name(column.name)} := {column.sql}" for column in needed_columns(request, model, ["key"]))
    return tuple(let(NEW, f"struct_pack({row})", each["source"]) for each in model.columns if each["role"] == "key")


def _transformed(request: Request, model: Model, new: Sql) -> Findings:
    if request.find.settings or (request.top and not request.find.listed(Clause.TOP)):
        raise request.refuse("A transform is applied with no settings, and has no measure for TOP.", Clause.WITH)
    kinds = {each["name"].lower(): each["kind"] for each in model.columns if each["role"] == "output"}
    columns = [each.name for each in request.listed(Clause.RELATED_TO) if kinds.get(each.name.lower()) != DROPPED]
    columns += [each["name"] for each in model.columns if each["role"] == "output" and each["kind"] == ADDED]
    request.refuse_clash(columns, advice="Leave it out of the rows.")
    found = Sql("_found", transforms.applied(model, _NEW, model.sources["result"]))
    return Findings((new, found), columns=tuple(columns), ranking=())


def _plan_evaluate(request: Request) -> Findings:
    model, knowledge = request.model, request.model.header.knowledge
    if model.is_transform:
        raise request.refuse(f"A model of {knowledge} predicts nothing that could be tested.", Clause.FROM)
    lacking = {Clause.ACCORDING_TO}
    suggests = model.is_rules or knowledge == RECOMMENDATIONS
    if suggests or knowledge in (CLUSTERS, OUTLIERS):
        lacking = {Clause.WEIGHTED_BY, Clause.DISPLAY_AS, *[Clause.FOR_EACH, Clause.ACCORDING_TO] * suggests}
    for clause in (clause for clause in request.find.clauses if clause in lacking):
        raise request.refuse(f"A model of {knowledge} is evaluated with no {clause.value}.", clause)
    carried = {"_group": "_group", **weight_value(request)}
    if truth := request.single(Clause.ACCORDING_TO):
        carried["target"] = class_value(request, truth)
    new = _new_rows(request, model, ("attribute", "group", "target", "key", "item", "items", "time"), carried)
    if knowledge == RECOMMENDATIONS:
        return recommending.plan_testing(request, new)
    if model.is_rules:
        _refuse_other_shape(request, model)
        if knowledge == SEQUENTIAL_RULES:
            found = Sql("_found", successors.hit_rates(model, _NEW, model.sources["result"]))
            return Findings((new, found), columns=("metric", "value", "baseline"))
        found = Sql("_found", suggestions.recounted(model, _NEW, model.sources["result"]))
        columns = ("antecedent", "consequent", "support", "confidence", "lift", "count")
        return Findings((new, found), columns=columns, ranking=("lift DESC NULLS LAST", *columns[:2]))
    test = _of_rows(request, model) if knowledge in (CLUSTERS, OUTLIERS) else _of_predictions(request, model)
    values = test.values | {column: f"{OWN_PREFIX}{column}" for column in carried}
    steps, scored = _scored(model, with_reasons=False)
    constants = "_stored" if test.routine is _JUDGE else None
    if constants and not steps:
        steps.append(_stored(model))
    selected, inputs = listed(f"{value} AS {column}" for column, value in values.items()), [*values]
    inputs.remove("_group")
    steps += [
        Sql("_outcomes", f"SELECT {selected} FROM ({scored}) {NEW}"),
        Kernel("_measured", test.routine, "_outcomes", tuple(inputs), options=test.options, constants=constants),
        found_step("_measured_found", test.options["shape"], test.class_type, request.single(Clause.WEIGHTED_BY)),
    ]
    return Findings((new, *steps), columns=tuple(test.options["shape"]))


class _Test(NamedTuple):
    routine: Routine
    values: dict[str, str]  # SQL over the scored rows
    options: dict[str, Any]
    class_type: str = ""


def _of_rows(request: Request, model: Model) -> _Test:
    scorer = model.row_model
    values = dict(list(scorer.outputs(with_reasons=False).items())[:2])
    if model.header.knowledge == OUTLIERS and Clause.ACCORDING_TO not in request.find.clauses:
        raise request.refuse("EVALUATE needs ACCORDING TO, to say which rows are outliers.", Clause.ACCORDING_TO)
    if model.header.knowledge == CLUSTERS:
        if scorer.keys:
            raise request.refuse("Each group has clusters of its own. Write EVALUATE FIND … FOR EACH.", Clause.FROM)
        values |= {value: value for value in scorer.values}
    return _Test(_JUDGE, values, {"shape": shape_named("quality", False)})


def _of_predictions(request: Request, model: Model) -> _Test:
    from dbmine.models.predictor import CHOICE, Predictor
    from dbmine.models.row_model import SCORE

    predictor = model.row_model
    assert isinstance(predictor, Predictor)
    target, table = predictor.target, request.display or "metrics"
    if request.display and not predictor.classes:
        raise request.refuse(f"DISPLAY AS {table} is for classes, and this model predicts a number.", Clause.DISPLAY_AS)
    actual = scoring_value(target.source, "number", (), target.name)
    if predictor.classes:
        typed = f"coalesce(try_cast({target.source} AS {target.kind})::VARCHAR, {target.source}::VARCHAR)"
        code = category_code(target.source, target.categories, target.name)
        known = f"[{listed(map(literal, target.categories))}][{code} + 1]"
        actual = f"coalesce({known}, nullif({TRIMMED.format(typed)}, ''))"
    values = {"target": actual, "score": f"{SCORE}::DOUBLE{'[]' * (predictor.classes > 2)}", "choice": CHOICE}
    guessing = {"prior": predictor.prior.tolist(), "cutoff": predictor.cutoff, "cost": predictor.cost}
    about = {"name": target.name, "classes": target.categories, "shape": shape_named(table, bool(predictor.classes))}
    return _Test(_MEASURE, values, {"table": table, **about, **guessing}, target.kind)


def _new_rows(request: Request, model: Model, roles: Sequence[str], carried: dict[str, str]) -> Sql:
    """The rows under their own names. They must have the model's columns in these roles."""
    columns = request.listed(Clause.RELATED_TO)
    for column in (column for column in columns if column.name.startswith(OWN_PREFIX)):
        raise request.refuse(f"Scoring uses names that begin with {OWN_PREFIX}. Rename {column.name}.", Clause.FROM)
    needed_columns(request, model, roles)
    selected = [f"{column.sql} AS {name(column.name)}" for column in columns]
    selected += [f"{value} AS _dbmine_{column}" for column, value in carried.items()]
    return Sql(_NEW, f"SELECT {listed(selected)} FROM {request.rows}")


def _refuse_other_shape(request: Request, model: Model) -> None:
    item = suggestions.item_of(model)
    is_list = item["role"] == "items" or bool(element_type(item["kind"]))
    for column in request.listed(Clause.RELATED_TO):
        is_item = new_column(column.name).lower() == item["source"].lower()
        if is_item and bool(element_type(column.type)) != is_list:
            shape = "a list of items" if is_list else "one item"
            raise request.refuse(
                f"The model needs {shape} in each row of {column.name}, which is {column.type}.", Clause.FROM
            )


def _scored(model: Model, with_reasons: bool) -> tuple[list[Step], str]:
    """The steps that the scoring query needs, and that query."""
    from dbmine.models.forms.form import FOUND as FOUND_BY_KERNEL
    from dbmine.models.row_model import PART

    scorer = model.row_model
    prepared = scorer.prepared(_NEW, is_clean=model.takes_series)
    if not scorer.needs_kernel:
        return [], scorer.scored(prepared, with_reasons)
    options = {
        "typicals": [each.typical for each in scorer.attributes] if with_reasons else None,
        "forms": [(each["part"], each["form"]) for each in model.parts],
    }
    steps: list[Step] = [
        Sql("_prepared", f"SELECT *, row_number() OVER () AS _dbmine_row FROM ({prepared})"),
        Sql(
            "_queries",
            f"SELECT 0 AS _group, _dbmine_row AS row, {PART} AS part, {listed(scorer.values)} FROM _prepared",
        ),
        _stored(model),
        Kernel("_near", _SEARCH, "_queries", ("row", "part", *scorer.values), options=options, constants="_stored"),
    ]
    near = (
        f"SELECT p.*, n.scores AS {FOUND_BY_KERNEL} FROM _prepared p LEFT JOIN _near_found n ON n.row = p._dbmine_row"
    )
    return steps, scorer.scored(f"{near} ORDER BY p._dbmine_row ASC", with_reasons)


def _stored(model: Model) -> Sql:
    return Sql("_stored", f"SELECT list(p) AS parameters FROM ({model.sources['model_parameters']}) p")


APPLY = Task(
    phrases=(Verb.APPLY.value.lower(),),
    help="every row with its prediction, cluster or outlier score, or each basket's next items",
    example="APPLY MODEL grades TO students WHERE major = 'CS' WITH reasons true",
    clauses={},
    settings=(
        Setting(
            "reasons", FLAG, "adds why: the conditions that a row met, or the attributes that moved it most", False
        ),
        PREFIX,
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
    plan=partial(scoring_series, plan=_plan_apply),
    lacks=frozenset({Clause.FOR_EACH, Clause.USING}),
    takes_whole_rows=True,
)

EVALUATE = replace(
    APPLY,
    phrases=(Verb.EVALUATE_MODEL.value.lower(),),
    help="how well a model predicts these rows",
    example="EVALUATE MODEL grades ON students",
    clauses={
        Clause.ACCORDING_TO: "for clusters or outliers: the truth",
        Clause.WEIGHTED_BY: "how much each row counts",
        Clause.DISPLAY_AS: "another table than the metrics",
    },
    settings=(),
    columns={"metric": "what was measured", "value": "for the model", "baseline": "for always guessing"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(_MEASURE, _JUDGE),
    plan=partial(scoring_series, plan=_plan_evaluate, roles=["target"]),
    displays=CLASS_DISPLAYS,
    lacks=frozenset({Clause.USING, Clause.WITH}),
)
