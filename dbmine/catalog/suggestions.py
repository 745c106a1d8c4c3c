"""Association rules as a model: the queries of sql/use_rules.sql, on the model's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from dbmine.catalog import macros
from dbmine.catalog.reading import Model
from dbmine.prepare.types import elements
from dbmine.prepare.values import NEW
from dbmine.quoting import aliased, listed, literal, name

TOP = 5
RULE = "antecedent, consequent, support, confidence, lift"
_ALL = str(2**31 - 1)


@dataclass(frozen=True)
class Lists:
    """What is wanted for each basket or sequence. The `condition` chooses among items, and `reads` some columns."""

    model: Model
    top: str
    with_reasons: bool = False
    prefix: str = ""
    condition: str = ""
    reads: frozenset[str] = frozenset()  # in lower case

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each one's name, and its SQL over `_basket`, `_item`, `score`, `rank`, `is_fallback` and `antecedent`."""
        keys = [(key, f"_basket.{name(key)}") for key in _keys(self.model)] or [("basket", "_basket")]
        item, is_labeled = item_of(self.model), bool(_labels(self.model))
        code = f"coalesce((SELECT _code FROM _model_labels WHERE _label = _item), try_cast(_item AS {item['kind']}))"
        added = {"label": "_item"} if is_labeled else {}
        added |= {column: column for column in ("score", "rank", "is_fallback")}
        added |= {"reasons": "antecedent"} if self.with_reasons else {}
        own = [(self.prefix + column, value) for column, value in added.items()]
        return [*keys, (item["name"], code if is_labeled else "_item"), *own]

    @property
    def is_by_basket(self) -> bool:
        """Whether each basket may pass other items, so that all the popular ones must be tried for it."""
        return any(value.startswith("_basket") for column, value in self.columns if column.lower() in self.reads)

    def depth(self, by_rule: str) -> str:
        """How many popular items to try. Those that a rule gives are not among them, even where they fail."""
        if self.is_by_basket:
            return _ALL
        most = f"SELECT coalesce(max(n), 0) FROM (SELECT count(*) AS n FROM {by_rule} GROUP BY _basket)"
        is_by_item = all("_item" in value for column, value in self.columns if column.lower() in self.reads)
        return self.top if is_by_item else f"({self.top} + ({most}))"

    def passing(self, step: str, has_baskets: bool = True) -> str:
        """What to read in place of a step of candidates."""
        if not self.condition or (self.is_by_basket and not has_baskets):
            return step
        read = aliased({column: value for column, value in self.columns if column.lower() in self.reads})
        return f"(SELECT _candidate.* FROM (SELECT _candidate, {read} FROM {step} _candidate) WHERE {self.condition})"

    def shown(self, ranked: str) -> str:
        selected = listed(f"{value} AS {name(column)}" for column, value in self.columns)
        best = f"FROM {ranked} _ranked WHERE _ranked.rank <= {self.top}"
        return f"SELECT {selected} {best} ORDER BY _basket ASC, _ranked.rank ASC"


def suggested(lists: Lists, rows: str, rules: str, uses: str = "") -> str:
    """`uses` may name a step that has the rows of `item_uses`."""
    steps = {
        "_uses": uses or "_uses",
        "_shares": lists.passing("_shares", has_baskets=False),
        "_candidates": lists.passing("_candidates"),
    }
    given = {name(step): query for step, query in steps.items()}
    given |= {name("basket"): "_basket", name("item"): "_item", "top": lists.depth("_by_rule")}
    return _query(lists.model, rows, rules, lists.shown(f"({_body('suggest_items', given)})"))


def item_uses(model: Model, rows: str) -> str:
    """How many baskets have each item, which settles ties among popular ones."""
    entries = f"SELECT DISTINCT * FROM ({_baskets(model, rows)}) WHERE basket IS NOT NULL AND item IS NOT NULL"
    return _with(labels_step(model), f"SELECT item AS _item, count(*) AS uses FROM ({entries}) GROUP BY item")


def recounted(model: Model, rows: str, rules: str) -> str:
    return _query(model, rows, rules, f"SELECT {RULE}, count FROM ({_body('recount_rules', {})})")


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


def _labels(model: Model) -> dict[str, list[str]]:
    """Under LABELED BY, the `codes` of the training items as text, and their `labels`."""
    return {each["name"]: each["categories"] or [] for each in model.columns if each["role"] == "labeling"}


def labels_step(model: Model) -> list[str]:
    if not (lists := {column: f"[{listed(map(literal, own))}]::VARCHAR[]" for column, own in _labels(model).items()}):
        return []
    codes = f"unnest({lists['codes']})::{item_of(model)['kind']}"
    return [f"_model_labels AS MATERIALIZED (SELECT {codes} AS _code, unnest({lists['labels']}) AS _label)"]


def as_in_rules(model: Model, entries: str, item: str) -> str:
    """The query, with labels in its column of items. A new item is its own label, unless that is another's."""
    if not _labels(model):
        return entries
    own = f"CASE WHEN {item}::VARCHAR NOT IN (SELECT _label FROM _model_labels) THEN {item}::VARCHAR END"
    return (
        f"SELECT _entry.* REPLACE (coalesce(_label, {own}) AS {item}) "
        f"FROM ({entries}) _entry LEFT JOIN _model_labels ON _code = {item}"
    )


def _baskets(model: Model, rows: str) -> str:
    item = item_of(model)
    entries = f"SELECT {basket_of(model)} AS basket, {item['source']} AS item FROM {rows} {NEW}"
    items = elements("item") if item["role"] == "items" else "item"
    return as_in_rules(model, f"SELECT basket, try_cast({items} AS {item['kind']}) AS item FROM ({entries})", "item")


def _query(model: Model, rows: str, rules: str, query: str) -> str:
    tables = [f"_model_rules AS ({rules})", *labels_step(model), f"_model_baskets AS ({_baskets(model, rows)})"]
    return _with(tables, query)


def _with(steps: list[str], query: str) -> str:
    return f"WITH {listed(steps)}\n{query}" if steps else query


def _body(macro: str, given: Mapping[str, str]) -> str:
    arguments = {"rules": "'_model_rules'", "baskets": "'_model_baskets'", "per": "'basket'", "item": "'item'", **given}
    return macros.body("use_rules.sql", macro, arguments)
