"""Association rules as a model: the queries of sql/use_rules.sql, on the model's own columns."""

from collections.abc import Mapping

from dbmine.catalog import macros
from dbmine.catalog.reading import Model
from dbmine.prepare.types import elements
from dbmine.prepare.values import NEW
from dbmine.quoting import listed, name

TOP = 5
RULE = "antecedent, consequent, support, confidence, lift"


def suggested(
    model: Model, rows: str, rules: str, top: str, with_reasons: bool = False, prefix: str = "", uses: str = ""
) -> str:
    """`uses` may name a step that has the rows of `item_uses`."""
    selected = suggestion_columns(model, with_reasons, prefix)
    body = _body("suggest_items", {"top": top} | ({"'_uses'": "'_model_uses'"} if uses else {}))
    return _query(model, rows, rules, selected, f"WITH _model_uses AS (FROM {uses}) FROM ({body})" if uses else body)


def item_uses(model: Model, rows: str) -> str:
    """How many baskets have each item, which settles ties among popular ones."""
    entries = f"SELECT DISTINCT * FROM ({_baskets(model, rows)}) WHERE basket IS NOT NULL AND item IS NOT NULL"
    return f"SELECT item AS _item, count(*) AS uses FROM ({entries}) GROUP BY item"


def suggestion_columns(model: Model, with_reasons: bool, prefix: str) -> str:
    """From `basket`, `item`, `score`, `rank`, `is_fallback` and `antecedent`."""
    columns = {f"basket.{name(key)}" if _keys(model) else "basket": key for key in _keys(model) or ["basket"]}
    columns |= {"item": item_of(model)["name"]} | {
        column: prefix + column for column in ("score", "rank", "is_fallback")
    }
    columns |= {"antecedent": prefix + "reasons"} if with_reasons else {}
    return listed(f"{value} AS {name(column)}" for value, column in columns.items())


def recounted(model: Model, rows: str, rules: str) -> str:
    return _query(model, rows, rules, f"{RULE}, count", _body("recount_rules", {}))


def columns_of_suggestions(model: Model, with_reasons: bool, prefix: str) -> list[str]:
    added = ["score", "rank", "is_fallback", *["reasons"] * with_reasons]
    return [*(_keys(model) or ["basket"]), item_of(model)["name"], *(prefix + column for column in added)]


def _keys(model: Model) -> dict[str, str]:
    return {each["name"]: each["source"] for each in model.columns if each["role"] == "key"}


def item_of(model: Model) -> Mapping[str, str]:
    return next(each for each in model.columns if each["role"] in ("item", "items"))


def basket_of(model: Model) -> str:
    """Without PER, a row is a basket, and is numbered from 1."""
    if not (keys := _keys(model)):
        return "row_number() OVER ()"
    known = " AND ".join(f"{source} IS NOT NULL" for source in keys.values())
    return f"CASE WHEN {known} THEN struct_pack({listed(f'{name(key)} := {keys[key]}' for key in keys)}) END"


def _baskets(model: Model, rows: str) -> str:
    item = item_of(model)
    entries = f"SELECT {basket_of(model)} AS basket, {item['source']} AS item FROM {rows} {NEW}"
    items = elements("item") if item["role"] == "items" else "item"
    return f"SELECT basket, try_cast({items} AS {item['kind']}) AS item FROM ({entries})"


def _query(model: Model, rows: str, rules: str, selected: str, body: str) -> str:
    tables = f"_model_rules AS ({rules}),\n_model_baskets AS ({_baskets(model, rows)})"
    return f"WITH {tables}\nSELECT {selected} FROM ({body})"


def _body(macro: str, given: Mapping[str, str]) -> str:
    arguments = {"rules": "'_model_rules'", "baskets": "'_model_baskets'", "per": "'basket'", "item": "'item'", **given}
    return macros.body("use_rules.sql", macro, arguments)
