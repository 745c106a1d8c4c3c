"""EVALUATE MODEL."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dbmine.catalog import successors, suggestions
from dbmine.catalog.reading import CLUSTERS, OUTLIERS, RECOMMENDATIONS, SEQUENTIAL_RULES, Model
from dbmine.language.syntax import Clause, Verb
from dbmine.models.shapes import shape_named
from dbmine.plan import Kernel, Routine, Sql
from dbmine.prepare.values import NEW, OWN_PREFIX, TRIMMED, category_code, scoring_value
from dbmine.quoting import listed, literal
from dbmine.tasks.learning import FOUND, class_value, found_step, weight_value
from dbmine.tasks.models.applying import APPLY
from dbmine.tasks.models.scoring import (
    DECIDING,
    NEW_ROWS,
    new_rows,
    refuse_needless_cutoff,
    refuse_other_shape,
    scorer_of,
    scoring_steps,
    stored_step,
)
from dbmine.tasks.prediction.declarations import CLASS_DISPLAYS
from dbmine.tasks.recommendations import stored as recommending
from dbmine.tasks.similarity.cases import scoring_series
from dbmine.tasks.task import Findings, Request

_MEASURE = Routine("measure", "dbmine.learners.prediction.routines:measure", None, FOUND)
_JUDGE = Routine("judge", "dbmine.learners.stored:judge", None, FOUND)


def _plan_evaluate(request: Request) -> Findings:
    model, knowledge = request.model, request.model.header.knowledge
    if model.is_transform:
        raise request.refuse(f"A model of {knowledge} predicts nothing that could be tested.", Clause.FROM)
    refuse_needless_cutoff(request, model)
    lacking = {Clause.ACCORDING_TO}
    suggests = model.is_rules or knowledge == RECOMMENDATIONS
    if suggests or knowledge in (CLUSTERS, OUTLIERS):
        lacking = {Clause.WEIGHTED_BY, Clause.DISPLAY_AS, *[Clause.FOR_EACH, Clause.ACCORDING_TO] * suggests}
    for clause in (clause for clause in request.find.clauses if clause in lacking):
        raise request.refuse(f"A model of {knowledge} is evaluated with no {clause.value}.", clause)
    carried = {"_group": "_group", **weight_value(request)}
    if truth := request.single(Clause.ACCORDING_TO):
        carried["target"] = class_value(request, truth)
    new = new_rows(request, model, ("attribute", "group", "target", "key", "item", "items", "time"), carried)
    if knowledge == RECOMMENDATIONS:
        return recommending.plan_testing(request, new)
    if model.is_rules:
        return _of_rules(request, model, new)
    test = _of_rows(request, model) if knowledge in (CLUSTERS, OUTLIERS) else _of_predictions(request, model)
    values = test.values | {column: f"{OWN_PREFIX}{column}" for column in carried}
    steps, scored = scoring_steps(model, scorer_of(request, model), with_reasons=False)
    constants = "_stored" if test.routine is _JUDGE else None
    if constants and not steps:
        steps.append(stored_step(model))
    selected, inputs = listed(f"{value} AS {column}" for column, value in values.items()), [*values]
    inputs.remove("_group")
    steps += [
        Sql("_outcomes", f"SELECT {selected} FROM ({scored}) {NEW}"),
        Kernel("_measured", test.routine, "_outcomes", tuple(inputs), options=test.options, constants=constants),
        found_step("_measured_found", test.options["shape"], test.class_type, request.single(Clause.WEIGHTED_BY)),
    ]
    return Findings((new, *steps), columns=tuple(test.options["shape"]))


def _of_rules(request: Request, model: Model, new: Sql) -> Findings:
    refuse_other_shape(request, model)
    if model.header.knowledge == SEQUENTIAL_RULES:
        found = Sql("_found", successors.hit_rates(model, NEW_ROWS, model.sources["result"]))
        return Findings((new, found), columns=("metric", "value", "baseline"))
    found = Sql("_found", suggestions.recounted(model, NEW_ROWS, model.sources["result"]))
    columns = ("antecedent", "consequent", "support", "confidence", "lift", "count")
    return Findings((new, found), columns=columns, ranking=("lift DESC NULLS LAST", *columns[:2]))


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

    predictor = scorer_of(request, model)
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
    settings=DECIDING,
    columns={"metric": "what was measured", "value": "for the model", "baseline": "for always guessing"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(_MEASURE, _JUDGE),
    plan=partial(scoring_series, plan=_plan_evaluate, roles=["target"]),
    displays=CLASS_DISPLAYS,
)
