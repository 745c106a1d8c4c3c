"""The steps that score new rows with a stored model, for APPLY MODEL and EVALUATE MODEL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from dbmine.catalog import suggestions
from dbmine.catalog.reading import Model
from dbmine.language.syntax import Clause, Verb
from dbmine.plan import Kernel, Routine, Sql, Step
from dbmine.prepare.types import element_type
from dbmine.prepare.values import OWN_PREFIX, new_column
from dbmine.quoting import listed, name
from dbmine.tasks.learning import needed_columns
from dbmine.tasks.settings import INNER_SHARE, POSITIVE, Setting
from dbmine.tasks.task import Request

if TYPE_CHECKING:
    from dbmine.models.predictor import Predictor
    from dbmine.models.row_model import RowModel

SEARCH = Routine(
    "neighbours", "dbmine.learners.stored:search", None, {"found": {"row": "BIGINT", "scores": "DOUBLE[]"}}
)
NEW_ROWS = "_new"
DECIDING = (
    Setting("cutoff", INNER_SHARE, "the probability from which the positive class is predicted; default the model's"),
    Setting("cost", POSITIVE, "of a missed positive, in false alarms; it sets the cutoff, unless that is given"),
)


def new_rows(request: Request, model: Model, roles: Sequence[str], carried: dict[str, str]) -> Sql:
    """The rows under their own names. They must have the model's columns in these roles."""
    columns = request.listed(Clause.RELATED_TO)
    for column in (column for column in columns if column.name.startswith(OWN_PREFIX)):
        raise request.refuse(f"Scoring uses names that begin with {OWN_PREFIX}. Rename {column.name}.", Clause.FROM)
    needed_columns(request, model, roles)
    selected = [f"{column.sql} AS {name(column.name)}" for column in columns]
    selected += [f"{value} AS _dbmine_{column}" for column, value in carried.items()]
    selected += ["_group"] * (request.find.verb is Verb.APPLY and Clause.FOR_EACH in request.find.clauses)
    return Sql(NEW_ROWS, f"SELECT {listed(selected)} FROM {request.rows}")


def refuse_other_shape(request: Request, model: Model) -> None:
    item = suggestions.item_of(model)
    is_list = item["role"] == "items" or bool(element_type(item["kind"]))
    for column in request.listed(Clause.RELATED_TO):
        is_item = new_column(column.name).lower() == item["source"].lower()
        if is_item and bool(element_type(column.type)) != is_list:
            shape = "a list of items" if is_list else "one item"
            raise request.refuse(
                f"The model needs {shape} in each row of {column.name}, which is {column.type}.", Clause.FROM
            )


def refuse_needless_cutoff(request: Request, model: Model) -> None:
    for setting in (each.name for each in DECIDING if request.settings[each.name]):
        if model.header.knowledge != "classification" or len(cast("Predictor", model.row_model).target.categories) != 2:
            raise request.refuse(f"{setting} is for a model of two classes.", setting)


def scorer_of(request: Request, model: Model) -> "RowModel":
    """The model, with the statement's cutoff or cost in place of its own."""
    cutoff, cost = (float(request.settings[each.name] or 0) for each in DECIDING)
    if not (cutoff or cost):
        return model.row_model
    from dbmine.models.predictor import cutoff_for

    own = cast("Predictor", model.row_model)
    return replace(own, cutoff=cutoff_for(cutoff, cost), cost=cost or own.cost)


def scoring_steps(model: Model, scorer: "RowModel", with_reasons: bool) -> tuple[list[Step], str]:
    """The steps that the scoring query needs, and that query."""
    from dbmine.models.forms.form import FOUND as FOUND_BY_KERNEL
    from dbmine.models.row_model import PART

    prepared = scorer.prepared(NEW_ROWS, is_clean=model.takes_series)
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
        stored_step(model),
        Kernel("_near", SEARCH, "_queries", ("row", "part", *scorer.values), options=options, constants="_stored"),
    ]
    near = (
        f"SELECT p.*, n.scores AS {FOUND_BY_KERNEL} FROM _prepared p LEFT JOIN _near_found n ON n.row = p._dbmine_row"
    )
    return steps, scorer.scored(f"{near} ORDER BY p._dbmine_row ASC", with_reasons)


def stored_step(model: Model) -> Sql:
    return Sql("_stored", f"SELECT list(p) AS parameters FROM ({model.sources['model_parameters']}) p")
