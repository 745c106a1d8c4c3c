"""APPLY MODEL and EVALUATE MODEL, for a recommender. `new` is the step of the rows, under their own names."""

from dbmine.catalog import recommenders
from dbmine.language.syntax import Clause
from dbmine.plan import Local, Sql
from dbmine.prepare.values import NEW, columns_read
from dbmine.quoting import sql
from dbmine.tasks.recommendations.sifting import chosen_by
from dbmine.tasks.task import Findings, Request

_ERRORS = """
    SELECT 0 AS _group, unnest([0, 1]) AS _place, unnest(['mae', 'rmse']) AS metric,
           unnest([avg(abs(own)), sqrt(avg(own * own))]) AS value,
           unnest([avg(abs(guess)), sqrt(avg(guess * guess))]) AS baseline
    FROM (
        SELECT _dbmine_prediction - ({rating})::DOUBLE AS own,
               (SELECT value FROM ({parts}) WHERE kind = 'mean') - ({rating})::DOUBLE AS guess
        FROM ({predicted}) {new}
    )
    WHERE isfinite(own)
"""


def plan_applying(request: Request, new: Sql) -> Findings:
    """Rows that have an item get its prediction, unless TOP asks for each user's best."""
    model, prefix, with_reasons = request.model, request.settings["prefix"] or "", request.settings["reasons"]
    own, parts = [each.name for each in request.listed(Clause.RELATED_TO)], model.sources["result"]
    needed = columns_read(recommenders.column(model, "item")["source"])
    has_items = {each.lower() for each in needed} <= {each.lower() for each in own}
    if request.find.listed(Clause.TOP):
        raise request.refuse("Each list has its own ranking. TOP k takes no BY here.", Clause.TOP)
    if (request.top or 0) > recommenders.HIGHEST_TOP:
        raise request.refuse(f"A model lists at most {recommenders.HIGHEST_TOP:,} items. Give a lower TOP.", Clause.TOP)
    if has_items and not request.top:
        if with_reasons:
            raise request.refuse("reasons are for a user's best items. Write TOP k.", "reasons")
        columns = [*own, f"{prefix}prediction", f"{prefix}is_fallback"]
        found = recommenders.predicted(model, new.name, parts, prefix)
    else:
        if (
            with_reasons
            and model.header.method not in ("item_based", "hybrid")
            and not recommenders.column(model, "reasons")
        ):
            raise request.refuse("For reasons, create this model WITH reasons true.", "reasons")
        columns, top = list(recommenders.columns_of_lists(model, with_reasons, prefix)), request.top or recommenders.TOP
        condition = request.find.sql(Clause.SUCH_THAT) if chosen_by(request, columns) else ""
        found = recommenders.recommended(model, new.name, parts, str(top), has_items, with_reasons, prefix, condition)
    request.refuse_clash(columns)
    return Findings((new, Local("_found", found)), columns=tuple(columns), ranking=(), has_top=True)


def plan_testing(request: Request, new: Sql) -> Findings:
    model, parts = request.model, request.model.sources["result"]
    if not (rating := recommenders.column(model, "target")):
        raise request.refuse(
            "This model predicts no ratings. EVALUATE FIND RECOMMENDATIONS tests its lists.", Clause.FROM
        )
    predicted = recommenders.predicted(model, new.name, parts, "_dbmine_")
    found = sql(_ERRORS, rating=rating["source"], parts=parts, predicted=predicted, new=NEW)
    return Findings((new, Sql("_found", found)), columns=("metric", "value", "baseline"))
