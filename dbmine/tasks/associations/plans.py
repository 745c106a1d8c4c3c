"""Baskets in SQL, the search in a kernel, and the measures in SQL again."""

from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.plan import LABELS, Kernel, Role, Routine, Sql
from dbmine.prepare.attributes import attribute_baskets
from dbmine.prepare.baskets import BASKETS, Baskets, holds_items, item_baskets
from dbmine.prepare.types import element_type
from dbmine.quoting import sql
from dbmine.tasks.task import Findings, Request

_INPUTS = {"basket": Role.KEY, "item": Role.LABEL}
MINE_ITEMSETS = Routine(
    "itemsets",
    "dbmine.kernels.associations.mine:mine_itemsets",
    _INPUTS,
    {"itemsets": {"itemset": LABELS, "count": "BIGINT", "n": "BIGINT"}},
)
MINE_RULES = Routine(
    "rules",
    "dbmine.kernels.associations.mine:mine_rules",
    _INPUTS,
    {
        "rules": {"antecedent": LABELS, "consequent": LABELS}
        | dict.fromkeys(("n_both", "n_left", "n_right", "n"), "BIGINT")
    },
)

_FIRST_LOOK_LENGTH = 3


def plan_itemsets(request: Request) -> Findings:
    baskets = _baskets(request)
    options, notices = _search(request, shortest=1)
    mined = Kernel("_mined", MINE_ITEMSETS, BASKETS, tuple(_INPUTS), baskets.item_type, options)
    itemsets = (
        f"SELECT _group, {baskets.labels('itemset')} AS itemset, count / n AS support, count FROM _mined_itemsets"
    )
    return Findings((*baskets.steps, mined, Sql("_itemsets", itemsets + baskets.label_source)), notices)


def plan_rules(request: Request) -> Findings:
    baskets = _baskets(request)
    options, notices = _search(request, shortest=2)
    options |= {"confidence": str(request.settings["confidence"]), "lift": str(request.settings["lift"] or 0)}
    mined = Kernel("_mined", MINE_RULES, BASKETS, tuple(_INPUTS), baskets.item_type, options)
    rules = sql(
        """
        SELECT _group, {antecedent} AS antecedent, {consequent} AS consequent,
               n_both / n AS support,
               n_both / n_left AS confidence,
               (n_both * n) / (n_left * n_right) AS lift,
               n_both AS count
        FROM _mined_rules{label_source}
        """,
        antecedent=baskets.labels("antecedent"),
        consequent=baskets.labels("consequent"),
        label_source=baskets.label_source,
    )
    return Findings((*baskets.steps, mined, Sql("_rules", rules)), notices)


def _baskets(request: Request) -> Baskets:
    related, per = request.listed(Clause.RELATED_TO), request.listed(Clause.PER)
    label = next(iter(request.listed(Clause.LABELED_BY)), None)
    if not holds_items(related, per):
        if label:
            raise request.refuse("LABELED BY needs one column of items: RELATED TO item PER basket.", Clause.LABELED_BY)
        drop_ids = Clause.RELATED_TO not in request.find.clauses
        return attribute_baskets(related, per, request.settings["bins"], request.settings["flags"], drop_ids)
    for word, _ in request.find.settings:
        if (setting := word.text.lower()) in ("bins", "flags"):
            raise request.refuse(f"{setting} applies to attributes, and {related[0].name} holds items.", setting)
    if label and element_type(related[0].type) and not element_type(label.type):
        raise request.refuse("A list of items needs a list of labels, in the same order.", Clause.LABELED_BY)
    return item_baskets(related[0], per, label)


def _search(request: Request, shortest: int) -> tuple[dict[str, object], tuple[str, ...]]:
    """The kernel's options, and a notice of any starting values among them."""
    settings = dict(request.settings)
    if settings["support"] and settings["count"]:
        raise request.refuse("Give support or count, not both.", "count")
    min_length = max(settings["min_length"] or 1, shortest)
    if (settings["max_length"] or min_length) < min_length:
        raise request.refuse(f"max_length must be at least {min_length}, the fewest items here.", "max_length")
    starting = []
    if not settings["support"] and not settings["count"]:
        settings["support"] = Fraction(1, 100)
        starting.append("support 1% but at least 10 baskets (2 if the input has under 100)")
        for name, value in (("max_length", max(_FIRST_LOOK_LENGTH, min_length)), ("max_consequent", 1)):
            if name in settings and settings[name] is None:
                settings[name] = value
                starting.append(f"{name} {value}")
    options: dict[str, object] = {
        name: settings[name] for name in ("count", "max_length", "max_consequent", "max_results") if name in settings
    }
    options |= {"support": str(settings["support"] or 0), "min_length": min_length}
    notice = (
        f"With no support or count, these starting values apply: {', '.join(starting)}. Give one for a complete result."
    )
    return options | {"is_first_look": bool(starting)}, (notice,) if starting else ()
