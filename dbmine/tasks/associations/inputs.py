"""The baskets of a statement, whatever shape its input has."""

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause
from dbmine.prepare.attributes import Reading, attribute_baskets
from dbmine.prepare.baskets import Baskets, holds_items, item_baskets
from dbmine.prepare.items import ItemValue
from dbmine.prepare.types import element_type, is_number
from dbmine.prepare.weights import Weight
from dbmine.tasks.associations.constraints import SIDES
from dbmine.tasks.associations.pushdown import SetMeasure
from dbmine.tasks.task import Request

_ONE_COLUMN = "needs one column of items, as in RELATED TO item PER basket, and no ACCORDING TO"


def sides_of(request: Request) -> list[str]:
    """The result's columns of sets."""
    return [side for side in SIDES if side in request.task.columns]


def weight_of(request: Request) -> Weight | None:
    column = request.number(Clause.WEIGHTED_BY)
    return Weight(column) if column else None


def set_measures(request: Request) -> dict[str, SetMeasure]:
    """Such as total(price), by the names that stand for them."""
    sides = sides_of(request)
    measures = {}
    for measure, column in zip(request.find.item_measures, request.listed(Clause.SUCH_THAT), strict=True):
        if not is_number(element_type(column.type) or column.type):
            raise StatementError(
                f"{measure.function}() needs a number, and {column.name} is {column.type}.", measure.value.position
            )
        if measure.side and measure.side.text.lower() not in sides:
            advice = did_you_mean(measure.side.text, sides) or f" It can be {' or '.join(sides)}."
            raise StatementError(f"{measure.side.text} is no side.{advice}", measure.side.position)
        value = f"{measure.aggregate}({measure.value.text})" if measure.aggregate else measure.value.text
        text = f"{measure.function}({value}{f', {measure.side.text}' if measure.side else ''})"
        measures[measure.name] = SetMeasure(
            measure.function, measure.side.text.lower() if measure.side else "itemset", column.sql, text
        )
    return measures


def baskets_of(request: Request, weight: Weight | None, needs_items: bool, rows: str) -> Baskets:
    related, per = request.listed(Clause.RELATED_TO), request.listed(Clause.PER)
    label, target = request.single(Clause.LABELED_BY), request.single(Clause.ACCORDING_TO)
    measures = request.find.item_measures
    if target:
        related = tuple(column for column in related if column.name.lower() != target.name.lower())
        if not related:
            raise request.refuse("RELATED TO needs something besides the target.", Clause.RELATED_TO)
    are_items = holds_items(related, per)
    if target or not are_items:
        if label:
            raise request.refuse(f"LABELED BY {_ONE_COLUMN}.", Clause.LABELED_BY)
        if measures:
            raise StatementError(f"{measures[0].function}() {_ONE_COLUMN}.", measures[0].value.position)
        drop_ids = Clause.RELATED_TO not in request.find.clauses
        settings, has_ranges = request.settings, bool(request.settings.get("ranges"))
        is_grouped = bool(request.listed(Clause.FOR_EACH))
        reading = Reading(settings["bins"], settings["flags"], drop_ids, target, are_items, has_ranges, is_grouped)
        return attribute_baskets(related, per, weight, reading, rows)
    for setting in filter(request.is_given, ("bins", "flags")):
        raise request.refuse(f"{setting} applies to attributes, and {related[0].name} holds items.", setting)
    is_list = element_type(related[0].type) is not None
    if label and is_list and not element_type(label.type):
        raise request.refuse("A list of items needs a list of labels, in the same order.", Clause.LABELED_BY)
    return item_baskets(related[0], per, weight, label, _item_values(request, is_list), needs_items, rows)


def _item_values(request: Request, is_list: bool) -> list[ItemValue]:
    values = []
    for column, measure in zip(request.listed(Clause.SUCH_THAT), request.find.item_measures, strict=True):
        if (element_type(column.type) is not None) != is_list:
            raise StatementError(
                f"{column.name} must have one number for each item: a list if they are one.", measure.value.position
            )
        values.append(ItemValue(column, measure.aggregate))
    return values
