"""APPLY MODEL."""

from dataclasses import replace
from functools import partial

from dbmine.catalog import successors, suggestions, transforms
from dbmine.catalog.reading import CLUSTERS, OUTLIERS, RECOMMENDATIONS, RULES, Model
from dbmine.language.syntax import Clause, Verb
from dbmine.plan import Local, Sql, Step, Tally
from dbmine.prepare.transforms import ADDED, DROPPED
from dbmine.prepare.values import NEW
from dbmine.quoting import let, listed, name
from dbmine.tasks.learning import needed_columns
from dbmine.tasks.models.scoring import (
    DECIDING,
    NEW_ROWS,
    SEARCH,
    new_rows,
    refuse_needless_cutoff,
    refuse_other_shape,
    scorer_of,
    scoring_steps,
)
from dbmine.tasks.recommendations import stored as recommending
from dbmine.tasks.recommendations.sifting import chosen_by
from dbmine.tasks.settings import FLAG, PREFIX, Setting
from dbmine.tasks.similarity.cases import scoring_series
from dbmine.tasks.task import Findings, Request, Task


def _plan_apply(request: Request) -> Findings:
    model, prefix, with_reasons = request.model, request.settings["prefix"] or "", request.settings["reasons"]
    refuse_needless_cutoff(request, model)
    _check_groups(request, model)
    if model.header.knowledge == RECOMMENDATIONS:
        findings = recommending.plan_applying(request, new_rows(request, model, ("key",), {}))
        return replace(findings, key=_key(request, model))
    new = new_rows(request, model, ("attribute", "group", "key", "item", "items", "time", "output"), {})
    if model.is_transform:
        return _transformed(request, model, new)
    if model.is_rules:
        refuse_other_shape(request, model)
        if request.find.listed(Clause.TOP):
            raise request.refuse("Suggestions are ranked by their score. TOP k takes no BY here.", Clause.TOP)
        lists = suggestions.Lists(model, str(request.top or suggestions.TOP), with_reasons, prefix)
        columns = [column for column, _ in lists.columns]
        request.refuse_clash(columns)
        if reads := chosen_by(request, columns):
            lists = replace(lists, condition=request.find.sql(Clause.SUCH_THAT), reads=frozenset(reads))
        steps = (new, *_suggested(model, lists))
        return Findings(steps, columns=tuple(columns), ranking=(), has_top=True, key=_key(request, model))
    scorer = scorer_of(request, model)
    if with_reasons and model.header.knowledge == CLUSTERS:
        raise request.refuse("What sets each cluster apart is in DESCRIBE MODEL, and not in reasons.", "reasons")
    with_reasons = with_reasons or (model.header.knowledge == OUTLIERS and bool(request.top))
    outputs = scorer.outputs(with_reasons)
    columns = [*(column.name for column in request.listed(Clause.RELATED_TO)), *(prefix + each for each in outputs)]
    request.refuse_clash(columns)
    scoring, scored = scoring_steps(model, scorer, with_reasons)
    measure = "probability" if "probability" in outputs else next(iter(outputs))
    best = (f"{name(prefix + measure)} DESC NULLS LAST",) if request.top else ()
    found_rows = Sql("_found", scorer.applied(scored, with_reasons, prefix))
    return Findings((new, *scoring, found_rows), columns=tuple(columns), ranking=best, are_rows=True)


def _check_groups(request: Request, model: Model) -> None:
    if Clause.FOR_EACH not in request.find.clauses:
        return
    if model.is_rules or model.is_transform or model.header.knowledge == RECOMMENDATIONS:
        raise request.refuse(f"A model of {model.header.knowledge} is applied with no FOR EACH.", Clause.FOR_EACH)
    if not request.top:
        message = "Here FOR EACH says within which groups TOP counts, so give TOP. A model's own groups need none."
        raise request.refuse(message, Clause.FOR_EACH)


def _suggested(model: Model, lists: suggestions.Lists) -> list[Step]:
    arguments = lists, NEW_ROWS, model.sources["result"]
    if model.header.knowledge != RULES:
        return [Local("_found", successors.suggested(*arguments))]
    uses = Tally("_item_uses", suggestions.item_uses(model, NEW_ROWS))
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
    found = Sql("_found", transforms.applied(model, NEW_ROWS, model.sources["result"]))
    return Findings((new, found), columns=tuple(columns), ranking=())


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
        *DECIDING,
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
    routines=(SEARCH,),
    plan=partial(scoring_series, plan=_plan_apply),
    lacks=frozenset({Clause.USING}),
    takes_whole_rows=True,
)
