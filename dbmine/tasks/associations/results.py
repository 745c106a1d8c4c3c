"""From counted sets of items to a result: the rules that stay, their labels and their measures."""

from collections.abc import Mapping, Sequence

from dbmine.plan import Check, Sql, Step
from dbmine.prepare.baskets import Baskets
from dbmine.prepare.types import is_whole
from dbmine.prepare.weights import Weight
from dbmine.quoting import listed, literal
from dbmine.tasks.associations.measures import COUNTS, measure_sql
from dbmine.tasks.associations.pushdown import SetMeasure
from dbmine.tasks.associations.shapes import Share
from dbmine.tasks.task import Request

_OVER_A_LIST = {"total": "list_sum", "average": "list_avg", "lowest": "list_min", "highest": "list_max"}
_NOT_WHOLE = "significance needs whole numbers of baskets, and these weights give fractions. Round them."
# Both directions have the same support and lift, so the better is the one with the rarer antecedent.
_BETTER_MIRROR = """row_number() OVER (
    PARTITION BY _group, least(_antecedent, _consequent), greatest(_antecedent, _consequent)
    ORDER BY _n_left ASC, len(_consequent) ASC, _antecedent ASC
) = 1"""


def result_steps(
    request: Request,
    baskets: Baskets,
    weight: Weight | None,
    shares: Sequence[Share],
    set_measures: Mapping[str, SetMeasure],
) -> list[Step]:
    """Steps from `_mined_sets`."""
    is_rules = "antecedent" in request.task.columns
    sides, counts = (("antecedent", "consequent"), COUNTS) if is_rules else (("itemset",), ("n_both", "n"))
    conditions = [share.condition(baskets.look_up(share.side, "attribute")) for share in shares]
    renamed = listed(f"{name} AS _{name}" for name in (*sides, *counts))
    source = f"_mined_sets{baskets.lookups(['attribute']) if shares else ''}"
    steps: list[Step] = [
        Sql(
            "_counted",
            f"SELECT _group, {renamed}\nFROM {source}" + f"\nWHERE {' AND '.join(conditions)}" * bool(conditions),
        )
    ]

    unit = weight.unit if weight else 1
    if level := request.settings.get("significance"):
        # Bonferroni's correction, for all the rules of the group that have come this far.
        test = f"{_in_baskets('fisher_p', unit)} * count(*) OVER (PARTITION BY _group) <= {float(level)!r}::DOUBLE"
        if unit > 1:
            fault = f"SELECT DISTINCT true, {literal(_NOT_WHOLE)} FROM _counted WHERE NOT ({_are_whole(unit)})"
            steps.append(Check("_whole_counts", fault))
        steps.append(Sql("_significant", f"FROM _counted QUALIFY {test}"))
    if not request.settings.get("mirrors", True):
        steps.append(Sql("_unmirrored", f"FROM {steps[-1].name} QUALIFY {_BETTER_MIRROR}"))

    columns = {side: baskets.look_up(f"_{side}") for side in sides} | {"support": measure_sql("support")}
    columns["count"] = "_n_both" if weight is None or is_whole(weight.column.type) else f"_n_both::DOUBLE / {unit}"
    columns |= {name: _in_baskets(name, unit) for name in ["confidence", "lift"] * is_rules + request.mentions()}
    for name, measure in set_measures.items():
        items = "_antecedent || _consequent" if is_rules and measure.side == "itemset" else f"_{measure.side}"
        columns[name] = f"{_OVER_A_LIST[measure.function]}({baskets.look_up(f'list_sort({items})', measure.column)})"
    lookups = baskets.lookups(["label", *(measure.column for measure in set_measures.values())])
    selected = ",\n       ".join(f"{value} AS {name}" for name, value in columns.items())
    return [*steps, Sql("_found", f"SELECT _group,\n       {selected}\nFROM {steps[-1].name}{lookups}")]


def _in_baskets(measure: str, unit: int) -> str:
    """Counts are in units of weight. Ratios do not mind that, and are exact for it; tests and counts do."""
    if unit == 1 or measure not in (*COUNTS, "chi_square", "fisher_p"):
        return measure_sql(measure)
    if measure != "fisher_p":
        return f"({measure_sql(measure)})::DOUBLE / {unit}"
    return f"CASE WHEN {_are_whole(unit)} THEN {measure_sql(measure, unit)} END"


def _are_whole(unit: int) -> str:
    return " AND ".join(f"_{name} % {unit} = 0" for name in COUNTS)
