"""The search in a kernel."""

from collections.abc import Sequence

from dbmine.plan import LABELS, Kernel, Role, Routine, Step
from dbmine.prepare.baskets import BASKETS, Baskets
from dbmine.prepare.weights import Weight
from dbmine.tasks.associations.constraints import SIDES, Constraint, constants_step
from dbmine.tasks.associations.measures import COUNTS
from dbmine.tasks.associations.thresholds import Thresholds

_ROLES = {"basket": Role.KEY, "item": Role.LABEL, "weight": Role.WHOLE}
_ITEMSETS = {"itemset": LABELS, "n_both": "BIGINT", "n": "BIGINT"}
_RULES = {"antecedent": LABELS, "consequent": LABELS} | dict.fromkeys(COUNTS, "BIGINT") | {"is_cut": "INTEGER"}


def _routine(name: str, columns: dict[str, str]) -> Routine:
    function = f"dbmine.kernels.associations.mine:mine_{name}"
    return Routine(name, function, _ROLES, {"sets": columns}, in_parts=function)


MINE_ITEMSETS, MINE_RULES = _routine("itemsets", _ITEMSETS), _routine("rules", _RULES)


def fpgrowth_steps(
    kind: str,
    baskets: Baskets,
    weight: Weight | None,
    limits: Thresholds,
    constraints: Sequence[Constraint],
    top: int | None,
    is_top_a_guess: bool,
    has_levels: bool,
) -> list[Step]:
    """Steps up to `_mined_sets`. `kind` is 'rules', or the kind of itemset."""
    unit = weight.unit if weight else 1
    options = {
        "kind": "frequent" if kind == "rules" else kind,
        "unit": unit,
        "support": str(limits.support),
        "floors": limits.floors,
        "min_length": limits.min_length,
        "max_length": limits.max_length,
        "max_results": limits.max_results,
        "top": top,
        "sides": [SIDES.index(constraint.side) for constraint in constraints],
    }
    if kind == "rules":
        options |= {
            "confidence": (str(limits.confidence.value), limits.confidence.is_strict),
            "lift": (str(limits.lift.value), limits.lift.is_strict),
            "is_top_a_guess": is_top_a_guess,
            "max_itemsets": limits.max_itemsets,
            "redundant": limits.redundant,
            "max_consequent": limits.max_consequent,
        }
    steps: list[Step] = [constants_step(constraints, has_levels)] if baskets.is_coded else []
    columns = ("basket", "item", "weight") if weight else ("basket", "item")
    routine = MINE_RULES if kind == "rules" else MINE_ITEMSETS
    return [
        *steps,
        Kernel("_mined", routine, BASKETS, columns, baskets.item_type, options, steps[0].name if steps else None),
    ]
