"""What a model of association rules keeps besides its rules: where new baskets have their keys and items."""

from dbmine.language.syntax import Clause
from dbmine.plan import Sql
from dbmine.prepare.baskets import holds_items
from dbmine.prepare.types import element_type
from dbmine.tasks.sources import rule_columns, source_of, sources_of
from dbmine.tasks.task import Request

_WAYS_OUT = {
    Clause.ACCORDING_TO: "To predict a class by rules, write FIND CLASSIFICATION … USING associative.",
    Clause.USE_HIERARCHY: "Mine the level that you want, by a join.",
    Clause.FOR_EACH: "Make a model for each group with WHERE.",
}


def columns_step(request: Request) -> Sql:
    related, per = request.listed(Clause.RELATED_TO), request.listed(Clause.PER)
    for clause, way_out in _WAYS_OUT.items():
        if clause in request.find.clauses:
            raise request.refuse(f"A model of association rules takes no {clause.value}. {way_out}", clause)
    if not holds_items(related, per):
        raise request.refuse(
            "A model of association rules suggests items for baskets: write RELATED TO item PER basket, "
            f"or RELATED TO a list. {_WAYS_OUT[Clause.ACCORDING_TO]}",
            Clause.RELATED_TO,
        )
    [item] = related
    rows = [("key", at, key.name, source_of(request, Clause.PER, key).sql, key.type) for at, key in enumerate(per)]
    source, element = sources_of(request)[item].sql, element_type(item.type)
    rows.append(("items", 0, "item", source, element) if element else ("item", 0, item.name, source, item.type))
    return rule_columns(request, rows)
